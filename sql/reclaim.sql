-- Scans remove dead entries and merge pages, with no VACUUM.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
SET synchronous_commit = off;
CREATE TABLE t (id int8, pad int4) WITH (autovacuum_enabled = off, parallel_workers = 2);

CREATE PROCEDURE pg_temp.refill(doomed text) LANGUAGE plpgsql AS $$
BEGIN
    DROP INDEX IF EXISTS t_id;
    TRUNCATE t;
    INSERT INTO t SELECT generate_series(1, 21000);
    COMMIT;
    EXECUTE 'DELETE FROM t WHERE ' || doomed;
    -- A row that this transaction deletes still gets an entry.
    CREATE INDEX t_id ON t USING killidx (id);
    CALL pg_temp.await_horizon();
END
$$;
SET client_min_messages = warning;
CREATE TEMP VIEW tree AS SELECT * FROM killidx_stats(to_regclass('t_id'));

-- The first scan writes a few records for each page, and later ones find nothing to do.
CALL pg_temp.refill('id <= 20000');
SELECT entries, leaf_pages AS leaves FROM tree \gset
SELECT :entries AS entries, wal_records BETWEEN 1 AND 5 * :leaves + pg_temp.pages('t') AS few_records
FROM pg_temp.run('SELECT * FROM t ORDER BY id LIMIT 1');
SELECT rows, buffers <= 8 AS few_buffers, wal_records
FROM pg_temp.fourth_run('SELECT * FROM t ORDER BY id LIMIT 1');
SELECT leaf_pages <= 5 AS few_leaves, killidx_verify('t_id', true) FROM tree;

-- Freed pages are used again at once.
SELECT pg_temp.pages('t_id') AS before \gset
INSERT INTO t SELECT generate_series(100001, 118000);
SELECT pg_temp.pages('t_id') - :before AS new_pages;

-- Backward and index-only.
CALL pg_temp.refill('id > 1000');
SELECT rows, buffers <= 8 AS few_buffers
FROM pg_temp.fourth_run('SELECT id FROM t ORDER BY id DESC LIMIT 1', 'Only Scan Backward');
SELECT leaf_pages <= 5 AS few_leaves, killidx_verify('t_id', true) FROM tree;

-- Bitmap, over a run in the middle.
CALL pg_temp.refill('id BETWEEN 501 AND 20500');
SET enable_indexscan = off;
SET enable_bitmapscan = on;
SELECT rows, buffers <= 20 AS few_buffers
FROM pg_temp.fourth_run('SELECT * FROM t WHERE id BETWEEN 496 AND 20505', 'Bitmap Index');
SELECT leaf_pages <= 6 AS few_leaves, killidx_verify('t_id', true) FROM tree;

-- One row in a hundred is left, for a bitmap scan and then for a plain one.
CALL pg_temp.refill('id % 100 > 0');
SELECT rows FROM pg_temp.fourth_run('SELECT * FROM t WHERE id > 0', 'Bitmap Index');
SELECT leaf_pages <= 5 AS few_leaves, killidx_verify('t_id', true) FROM tree;
RESET enable_indexscan;
SET enable_bitmapscan = off;
CALL pg_temp.refill('id % 100 > 0');
SELECT rows FROM pg_temp.fourth_run('SELECT * FROM t ORDER BY id');
SELECT leaf_pages <= 5 AS few_leaves, killidx_verify('t_id', true) FROM tree;

-- Parallel workers.
CALL pg_temp.refill('id % 100 > 0');
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL cpu_tuple_cost = 10;
SET LOCAL min_parallel_index_scan_size = 0;
SELECT rows FROM pg_temp.fourth_run('SELECT count(pad) FROM t WHERE id > 0', 'Parallel Index');
COMMIT;
SELECT leaf_pages <= 8 AS few_leaves, killidx_verify('t_id', true) FROM tree;

-- Clean, all-visible pages cost no heap probe and no WAL, in any kind of scan.
CALL pg_temp.refill('false');
VACUUM FREEZE t;
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('t'::regclass) AS before \gset
SELECT rows, wal_records FROM pg_temp.run('SELECT id FROM t ORDER BY id', 'Index Only');
SELECT pg_stat_get_xact_blocks_fetched('t'::regclass) - :before <= 1 AS only_the_map;
SELECT rows, wal_records, buffers <= pg_temp.pages('t') + pg_temp.pages('t_id') + 2 AS each_page_once
FROM pg_temp.run('SELECT * FROM t ORDER BY id');
SET LOCAL enable_indexscan = off;
SET LOCAL enable_bitmapscan = on;
SELECT rows, wal_records, buffers <= pg_temp.pages('t') + pg_temp.pages('t_id') AS each_page_once
FROM pg_temp.run('SELECT * FROM t WHERE id IS NOT NULL', 'Bitmap Index');
COMMIT;
DROP TABLE t;

-- A deep tree loses its levels, whichever way it is read.
CREATE TEMP TABLE deep (key text COLLATE "C", id int4);
CREATE INDEX deep_up ON deep USING killidx (key);
CREATE INDEX deep_down ON deep USING killidx (key, id);
INSERT INTO deep SELECT repeat('x', 480) || to_char(i, 'FM0000'), i FROM generate_series(1, 5000) i;
SELECT levels FROM killidx_stats('deep_up');
DELETE FROM deep WHERE id % 1000 <> 500;
SELECT rows FROM pg_temp.fourth_run('SELECT * FROM deep ORDER BY key DESC, id DESC', 'deep_down');
SELECT levels, entries FROM killidx_stats('deep_down');
DROP INDEX deep_down;
SELECT rows FROM pg_temp.fourth_run('SELECT * FROM deep ORDER BY key', 'deep_up');
SELECT levels, entries, killidx_verify('deep_up', true) FROM killidx_stats('deep_up');

-- A queue of 1,000 jobs through which 15,000 pass.
CREATE TEMP TABLE queue (id int8);
CREATE INDEX queue_id ON queue USING killidx (id);
INSERT INTO queue SELECT generate_series(1, 1000);
DO $$ BEGIN
    FOR i IN 1 .. 750 LOOP
        INSERT INTO queue SELECT generate_series(981 + 20 * i, 1000 + 20 * i);
        DELETE FROM queue WHERE id = ANY (ARRAY(SELECT id FROM queue ORDER BY id LIMIT 20
                                                FOR UPDATE SKIP LOCKED));
        COMMIT;
    END LOOP;
END $$;
SELECT min(id), count(*), pg_temp.pages('queue_id') <= 10 AS few_pages FROM queue;

-- The planner's probe for the lowest live value cleans a little each time, with no query run.
RESET ALL;
CREATE TEMP TABLE probed AS SELECT generate_series(1, 60000) AS id;
CREATE INDEX probed_id ON probed USING killidx (id);
ANALYZE probed;
DELETE FROM probed WHERE id <= 50000;
SELECT bool_and(pg_temp.plan('SELECT * FROM probed WHERE id < ' || n) <> '') AS planned
FROM generate_series(1, 100) n;
SELECT entries, leaf_pages < 35 AS merged FROM killidx_stats('probed_id');
