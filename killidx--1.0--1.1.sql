\echo Use "ALTER EXTENSION killidx UPDATE TO '1.1'" to load this file. \quit

-- A new installation runs killidx--1.0.sql and then this script.
--
-- Users may have views and grants on our objects, so nothing public is dropped:
-- functions are replaced or overloaded, and a view gains columns at its end.
