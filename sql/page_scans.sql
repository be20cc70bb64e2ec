-- Long scans read the heap a page at a time, and nothing but their speed shows it.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
SET client_min_messages = warning;

-- What EXPLAIN ANALYZE and the statistics say of a query, apart from time.
CREATE FUNCTION pg_temp.counters() RETURNS numeric[] LANGUAGE sql AS $$
    SELECT ARRAY[sum(pg_stat_get_xact_numscans(indexrelid)),
                 sum(pg_stat_get_xact_tuples_returned(indexrelid)),
                 sum(pg_stat_get_xact_tuples_fetched(indexrelid))]
    FROM pg_index WHERE indrelid = to_regclass('t')
$$;
CREATE FUNCTION pg_temp.trace(query text, page_scans boolean) RETURNS text
LANGUAGE plpgsql SET killidx.page_scans = on SET killidx.kill_tuples = off SET killidx.retire = off AS $$
DECLARE
    before numeric[] := pg_temp.counters();
    plan jsonb;
BEGIN
    PERFORM set_config('killidx.page_scans', page_scans::text, true);
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS OFF, TIMING OFF, SUMMARY OFF, FORMAT JSON) ' || query INTO plan;
    RETURN plan::text || ARRAY(SELECT b - a FROM unnest(before, pg_temp.counters()) c (a, b))::text;
END
$$;

-- "ran" says that the query used a page scan, and that the setting turns that off.
CREATE FUNCTION pg_temp.try(query text, pattern text DEFAULT 'Index Scan',
                            OUT ran boolean, OUT same_trace boolean, OUT planned boolean,
                            OUT correct boolean, OUT rows integer)
LANGUAGE plpgsql AS $$
DECLARE
    before bigint := pg_temp.page_scans();
    without text := pg_temp.trace(query, false);
BEGIN
    ran := pg_temp.page_scans() = before;
    same_trace := pg_temp.trace(query, true) = without;
    ran := ran AND pg_temp.page_scans() > before;
    SELECT * INTO planned, correct, rows FROM pg_temp.check_scan(query, pattern);
END
$$;

CREATE TEMP TABLE t (id int4, gone int8, small int2, flag bool, u uuid, big int8, f float8, note text,
                     last int4) WITH (fillfactor = 70);
INSERT INTO t SELECT i, i, -i % 100, i % 3 = 0, md5(i::text)::uuid, i * -4e9, i / 7.0,
                     CASE WHEN i % 500 = 0 THEN pg_temp.noise(9000, i) ELSE 'n' || i END, i
FROM generate_series(1, 3000) i;
CREATE INDEX t_id ON t USING killidx (id);
CREATE INDEX t_small ON t USING killidx (small, big) INCLUDE (u);
CREATE INDEX t_text ON t USING killidx (f) INCLUDE (note) WHERE id % 500 > 0;
VACUUM ANALYZE t;

CREATE TEMP TABLE queries (name, query, pattern) AS VALUES
    ('all columns', 'SELECT * FROM t WHERE id > 10 ORDER BY id', 'Index Scan'),
    ('fixed columns', 'SELECT f, small, u, flag, big, id FROM t WHERE id > 10 ORDER BY id', 'Index Scan'),
    ('after text', 'SELECT last, md5(note) FROM t WHERE id > 10 ORDER BY id DESC', 'Index Scan Backward'),
    ('system columns', 'SELECT ctid, tableoid = ''t''::regclass, t FROM t WHERE id > 0', 'Index Scan'),
    ('no column', 'SELECT count(*) FROM t WHERE id > 0 AND last % 3 = 1', 'Index Scan.*Filter'),
    ('limit', 'SELECT big FROM t WHERE id > 10 ORDER BY id LIMIT 100', 'Index Scan'),
    ('scattered', 'SELECT id FROM t WHERE small < -90 ORDER BY small, big', 'Index Scan'),
    ('index only', 'SELECT small, big, u FROM t ORDER BY small DESC, big DESC', 'Only Scan Backward'),
    ('its filter', 'SELECT id + 1 FROM t WHERE id > 0 AND id % 7 = 0', 'Only Scan.*Filter'),
    ('its text', 'SELECT note FROM t WHERE f > 3 AND id % 500 > 0', 'Only Scan'),
    ('rescans', 'SELECT (SELECT sum(big) FROM t WHERE id BETWEEN n AND n + n % 50)
                 FROM generate_series(1, 3000, 37) n', 'SubPlan.*Index Scan'),
    ('locked rows', 'SELECT id, big FROM t WHERE id > 2800 ORDER BY id FOR UPDATE', 'LockRows.*Index Scan');
SET enable_sort = off;
CREATE TEMP VIEW results AS SELECT name, try.* FROM queries, pg_temp.try(query, pattern);
TABLE results;

-- HOT chains, deleted rows, nulls, a dropped column, and one that old rows lack.
UPDATE t SET last = -last WHERE id % 5 = 0;
UPDATE t SET gone = NULL, flag = NULL WHERE id % 11 = 0;
UPDATE t SET big = NULL WHERE id % 13 = 0 AND id < 1200;
DELETE FROM t WHERE id % 17 = 0 OR id BETWEEN 1200 AND 1500;
ALTER TABLE t DROP COLUMN gone;
INSERT INTO t (id, small, big) SELECT i, -95, i FROM generate_series(3001, 3050) i;
TABLE results;
CREATE TEMP TABLE grown AS SELECT generate_series(1, 300) AS id;
ALTER TABLE grown ADD added int4 DEFAULT 7, ADD unused int4;
INSERT INTO grown SELECT i, i, i FROM generate_series(301, 400) i;
CREATE INDEX ON grown USING killidx (id);
SELECT * FROM pg_temp.try('SELECT added, id FROM grown WHERE id > 0');

-- A merge join goes back to marks in the middle of a page, and in an earlier batch.
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_material = off;
SELECT * FROM pg_temp.try('SELECT count(*), sum(a.id::int8 * b.id) FROM t a JOIN t b USING (small)',
                          'Merge Join.*Index Scan.*Index Scan');
COMMIT;

-- Short scans and serializable transactions are left to the server.
SELECT ran, correct FROM pg_temp.try('SELECT * FROM t WHERE id BETWEEN 1 AND 10');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT ran, correct FROM pg_temp.try('SELECT * FROM t WHERE id > 0');
COMMIT;

-- A cursor turns round, and its rows are updated, pruned and found by CURRENT OF.
SELECT pg_temp.page_scans() AS before \gset
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT id, last FROM t WHERE id > 0 ORDER BY id;
DECLARE only_ids CURSOR FOR SELECT id FROM t WHERE id > 0 ORDER BY id;
MOVE 94 IN c;
FETCH 2 FROM c;
UPDATE t SET last = 0 WHERE CURRENT OF c RETURNING id;
DELETE FROM t WHERE id = 103;
UPDATE t SET last = 1 WHERE id BETWEEN 104 AND 150;
FETCH 2 FROM c;
FETCH BACKWARD 2 FROM c;
MOVE BACKWARD 90 IN c;
FETCH 1 FROM c;
MOVE 92 IN c;
FETCH 1 FROM c;
MOVE ALL IN c;
FETCH BACKWARD 1 FROM c;
MOVE 188 IN only_ids;
FETCH 1 FROM only_ids;
DELETE FROM t WHERE CURRENT OF only_ids RETURNING id, last;
ROLLBACK;
SELECT pg_temp.page_scans() - :before >= 2 AS ran;

-- What an expression makes for one row is freed at the next, even if it is only
-- a memory context.
SELECT pg_temp.page_scans() AS before \gset
BEGIN;
DECLARE c CURSOR FOR SELECT cardinality(array_append('{0}', last)) FROM t WHERE id > 0 ORDER BY id;
MOVE 500 IN c;
SELECT pg_temp.page_scans() > :before AS ran, count(*) AS arrays
FROM pg_backend_memory_contexts WHERE name = 'expanded array';
COMMIT;

-- Row security filters the rows as before.
CREATE ROLE regress_page_scans;
CREATE TABLE secured AS SELECT generate_series(1, 1000) AS id, 1 AS one;
CREATE INDEX ON secured USING killidx (id);
ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON secured USING (id % 2 = 0);
GRANT SELECT ON secured TO regress_page_scans;
SELECT pg_temp.page_scans() AS before \gset
SET ROLE regress_page_scans;
SELECT sum(one), min(id) FROM secured WHERE id > 0;
RESET ROLE;
SELECT pg_temp.page_scans() - :before AS page_scans;
DROP TABLE secured;
DROP ROLE regress_page_scans;

-- Page scans find dead entries, and in a long scan every one that can be retired.
TRUNCATE t;
INSERT INTO t (id, last) SELECT i, i FROM generate_series(1, 3000) i;
DELETE FROM t WHERE last % 100 = 0;
SET killidx.kill_tuples = off;
SELECT count(last) FROM t WHERE id > 0;
SELECT retired_entries, dead_entries FROM killidx_stats('t_id');
RESET killidx.kill_tuples;
DELETE FROM t WHERE last % 100 = 50;
SELECT count(last) FROM t WHERE id > 0;
SELECT retired_entries, dead_entries FROM killidx_stats('t_id');
