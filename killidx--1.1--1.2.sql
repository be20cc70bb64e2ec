\echo Use "ALTER EXTENSION killidx UPDATE TO '1.2'" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;
