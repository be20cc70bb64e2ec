-- A backend's copies of internal pages outlive a statement, but not their index's file.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
CREATE TEMP TABLE t (k text COLLATE "C", id int4);
CREATE INDEX t_k ON t USING killidx (k);
CREATE FUNCTION pg_temp.key(integer) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN lpad($1::text, 6, '0') || repeat('x', 100);
CREATE TEMP VIEW copies AS
SELECT coalesce(sum(total_bytes), 0) AS bytes FROM pg_backend_memory_contexts
WHERE name = 'killidx page copies';

-- Looks up keys in a statement each, and returns how many it finds.
CREATE FUNCTION pg_temp.look_up(first integer, last integer, step integer) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    hits integer := 0;
BEGIN
    FOR n IN first .. last BY step LOOP
        hits := hits + (SELECT count(*) FROM t WHERE k = pg_temp.key(n) AND id = n);
    END LOOP;
    RETURN hits;
END
$$;
\set lookup 'SELECT buffers FROM pg_temp.run(''SELECT id FROM t WHERE k = pg_temp.key(3001)'')'

INSERT INTO t SELECT pg_temp.key(i), i FROM generate_series(1, 6000) i;
-- From version 19 on, the first read of a heap page also reads the visibility map.
SELECT sum(id) FROM t;
REINDEX INDEX t_k;
SELECT levels FROM killidx_stats('t_k');
:lookup;
SELECT pg_temp.look_up(1, 6000, 10);
:lookup;
SELECT bytes > 0 AS kept FROM copies;

-- After each of these, the same blocks and generations hold other keys.
DELETE FROM t WHERE id <= 1000;
REINDEX INDEX t_k;
:lookup;
SELECT pg_temp.look_up(1, 6000, 10);

BEGIN;
TRUNCATE t;
INSERT INTO t SELECT pg_temp.key(i), i FROM generate_series(3001, 9000) i;
SELECT pg_temp.look_up(1, 9000, 10);
-- A second truncation in one transaction keeps the file's name.
TRUNCATE t;
INSERT INTO t SELECT pg_temp.key(i), i FROM generate_series(4001, 9000) i;
SELECT pg_temp.look_up(1, 9000, 10);
ROLLBACK;
SELECT pg_temp.look_up(1, 9000, 10);

DROP INDEX t_k;
SELECT bytes FROM copies;

-- What is kept stays within work_mem, where that is the lower bound.
CREATE INDEX t_k ON t USING killidx (k) WITH (fillfactor = 10);
SELECT internal_pages > 12 AS too_many FROM killidx_stats('t_k');
SET work_mem = 64;
SELECT pg_temp.look_up(1, 6000, 2);
SELECT bytes BETWEEN 1 AND 64 * 1024 AS within_bound FROM copies;

-- A statement with many descents may use more, until its transaction ends.
SET work_mem = '16MB';
TRUNCATE t;
INSERT INTO t SELECT pg_temp.noise(600) || pg_temp.key(i), i FROM generate_series(1, 3000) i;
BEGIN;
SELECT count((SELECT id FROM t WHERE k = pg_temp.noise(600) || pg_temp.key(n % 3000 + 1)))
FROM generate_series(1, 40000) n;
SELECT bytes > 2 * 1024 * 1024 AS beyond_what_is_kept FROM copies;
COMMIT;
SELECT bytes <= 2 * 1024 * 1024 AS within_bound FROM copies;
