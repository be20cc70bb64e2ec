-- :rows rows of a bigint and a letter.  :key is an expression over a row's number n.
CREATE TABLE letters AS
SELECT (:key)::int8 AS number, 'x'::text AS letter FROM generate_series(1, :rows) n;
