-- A transaction's later scans skip the rows that it has deleted, and no others.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
SET client_min_messages = warning;
CREATE PROCEDURE pg_temp.make(name text, method text, nrows integer) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$I (id int4, pad text) WITH (autovacuum_enabled = off);
                    INSERT INTO %1$I SELECT generate_series(1, %3$s), repeat(''x'', 200);
                    CREATE INDEX ON %1$I USING %2$I (id)', name, method, nrows);
END
$$;
CREATE FUNCTION pg_temp.remembered() RETURNS numeric LANGUAGE sql AS $$
    SELECT coalesce(sum(total_bytes), 0) FROM pg_backend_memory_contexts
    WHERE 'killidx own deletions' IN (name, ident)
$$;

-- Batches deleted from the head.  The result is what the last search cost.
CREATE FUNCTION pg_temp.drain(name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    search text := format('SELECT ctid FROM %I ORDER BY id LIMIT 500', name);
BEGIN
    FOR i IN 1 .. 39 LOOP
        EXECUTE format('DELETE FROM %I WHERE ctid = ANY (ARRAY(%s))', name, search);
    END LOOP;
    RETURN (pg_temp.run(search)).buffers;
END
$$;
CALL pg_temp.make('by_btree', 'btree', 20000);
CALL pg_temp.make('t', 'killidx', 20000);
BEGIN;
SELECT 5 * pg_temp.drain('t') <= pg_temp.drain('by_btree') AS a_fifth;
SELECT * FROM pg_temp.check_scan('SELECT * FROM t ORDER BY id', 'Index Scan');
ROLLBACK;
SELECT pg_temp.remembered(), * FROM pg_temp.check_scan('SELECT * FROM t ORDER BY id', 'Index Scan');

-- The same without page scans, and in little memory.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT 5 * pg_temp.drain('t') <= pg_temp.drain('by_btree') AS a_fifth;
ROLLBACK;
BEGIN;
SET LOCAL work_mem = 64;
SELECT pg_temp.drain('t') > 0 AS drained;
SELECT pg_temp.remembered() BETWEEN 1 AND 64 * 1024 AS within_work_mem;
SELECT * FROM pg_temp.check_scan('SELECT * FROM t ORDER BY id', 'Index Scan');
ROLLBACK;
DROP TABLE by_btree, t;

-- A trigger updates one total for every row.
CREATE TABLE totals (id int4 PRIMARY KEY, n int4) WITH (autovacuum_enabled = off);
CREATE INDEX ON totals USING killidx (id);
CREATE TABLE items (n int4);
CREATE FUNCTION pg_temp.add_one() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN UPDATE totals SET n = n + 1 WHERE id = 1; RETURN NEW; END';
CREATE TRIGGER add_one AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION pg_temp.add_one();
CREATE FUNCTION pg_temp.cost_of_each(nrows integer) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    before bigint;
BEGIN
    TRUNCATE totals;
    INSERT INTO totals VALUES (1, 0);
    before := pg_stat_get_xact_blocks_fetched('totals'::regclass);
    INSERT INTO items SELECT generate_series(1, nrows);
    ASSERT (SELECT n FROM totals WHERE id = 1) = nrows;
    RETURN (pg_stat_get_xact_blocks_fetched('totals'::regclass) - before)::numeric / nrows;
END
$$;
SELECT pg_temp.cost_of_each(1500) AS few \gset
SELECT pg_temp.cost_of_each(6000) <= :few + 0.5 AS level;
DROP TABLE totals, items;

-- Deletes the first 300 rows, and has a scan learn of that.
CREATE PROCEDURE pg_temp.delete_head() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM t WHERE id <= 300;
    PERFORM pg_temp.run('SELECT * FROM t ORDER BY id LIMIT 1') FROM generate_series(1, 3);
    ASSERT (pg_temp.run('SELECT * FROM t ORDER BY id LIMIT 1')).buffers <= 5;
END
$$;
\set all_rows 'SELECT * FROM pg_temp.check_scan(''SELECT * FROM t ORDER BY id'', ''Index Scan'')'
CALL pg_temp.make('t', 'killidx', 1000);

-- An older cursor still sees them, and so does a statement that deletes them itself.
BEGIN;
DECLARE older CURSOR FOR SELECT id, length(pad) FROM t ORDER BY id;
CALL pg_temp.delete_head();
MOVE 99 IN older;
FETCH older;
WITH gone AS (DELETE FROM t WHERE id <= 400 RETURNING id)
SELECT count(*), sum((SELECT count(pad) FROM t WHERE t.id <= gone.id)) FROM gone;
ROLLBACK;

-- A rollback brings them back, also from a subtransaction that was released.
BEGIN;
SAVEPOINT a;
SAVEPOINT b;
CALL pg_temp.delete_head();
RELEASE b;
:all_rows;
ROLLBACK TO a;
:all_rows;

-- Rows that it has only locked, or has updated in place, are not deleted.
CALL pg_temp.delete_head();
SELECT count(*) FROM (SELECT FROM t WHERE id <= 500 FOR UPDATE) locked;
UPDATE t SET pad = '' WHERE id > 980;
SAVEPOINT c;
DELETE FROM t WHERE id BETWEEN 400 AND 450;
ROLLBACK TO c;
:all_rows;
:all_rows;
ROLLBACK;

-- A rewrite gives their TIDs to other rows.
BEGIN;
CALL pg_temp.delete_head();
ALTER TABLE t ALTER id TYPE int8;
:all_rows;
ROLLBACK;
BEGIN;
CALL pg_temp.delete_head();
TRUNCATE t;
INSERT INTO t VALUES (1);
:all_rows;
ROLLBACK;
DROP TABLE t;

-- So does TRUNCATE of a new table, which keeps its file, with or without the index.
BEGIN;
CALL pg_temp.make('t', 'killidx', 1000);
CALL pg_temp.delete_head();
TRUNCATE t;
INSERT INTO t SELECT generate_series(1, 1000), repeat('x', 200);
:all_rows;
CALL pg_temp.delete_head();
DROP INDEX t_id_idx;
TRUNCATE t;
INSERT INTO t SELECT generate_series(1, 1000), repeat('x', 200);
CREATE INDEX ON t USING killidx (id);
:all_rows;

-- Nothing outlasts a commit, after which VACUUM frees the TIDs.
CALL pg_temp.delete_head();
COMMIT;
SELECT pg_temp.remembered();
DROP TABLE t;
