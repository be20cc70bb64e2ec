-- What upkeep adds to a read, beside btree's price for the same read.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
SET client_min_messages = warning;
SET temp_buffers = '64MB';

-- Two equal tables, named after their indexes' methods.  They are temporary, so that
-- no other session holds back the horizon.
CREATE PROCEDURE pg_temp.fill(key text, nrows integer) LANGUAGE plpgsql AS $$
DECLARE
    method text;
BEGIN
    FOREACH method IN ARRAY '{btree,killidx}'::text[] LOOP
        EXECUTE format('DROP TABLE IF EXISTS %1$I;
                        CREATE TEMP TABLE %1$I AS
                        SELECT i, %2$s AS k, repeat(''x'', 60) AS pad FROM generate_series(1, %3$s) i;
                        CREATE INDEX %1$s_k ON %1$I USING %1$I (k);
                        ANALYZE %1$I', method, key, nrows);
    END LOOP;
END
$$;
CREATE PROCEDURE pg_temp.remove(condition text) LANGUAGE plpgsql
SET enable_seqscan = on SET enable_indexscan = off SET enable_bitmapscan = off AS $$
BEGIN
    EXECUTE 'DELETE FROM btree WHERE ' || condition;
    EXECUTE 'DELETE FROM killidx WHERE ' || condition;
END
$$;
-- Unlike EXPLAIN, this also counts what a scan does as it ends.
CREATE FUNCTION pg_temp.accesses(name text) RETURNS bigint LANGUAGE sql
SET enable_seqscan = on AS $$
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
    WHERE relnamespace = pg_my_temp_schema() AND starts_with(relname, name)
$$;
CREATE FUNCTION pg_temp.cost(query text, name text, pattern text, OUT rows bigint, OUT buffers bigint)
LANGUAGE plpgsql AS $$
BEGIN
    buffers := -pg_temp.accesses(name);
    rows := (pg_temp.run(format(query, name), pattern)).rows;
    buffers := buffers + pg_temp.accesses(name);
END
$$;
CREATE FUNCTION pg_temp.both(query text, pattern text,
                             OUT same boolean, OUT btree bigint, OUT killidx bigint)
LANGUAGE sql AS $$
    SELECT b.rows = k.rows, b.buffers, k.buffers
    FROM pg_temp.cost(query, 'btree', pattern) b,
         pg_temp.cost(query, 'killidx', pattern) k
$$;

-- Bitmap scans over keys that are unrelated to the table's order.
SET enable_bitmapscan = on;
SET enable_indexscan = off;
\set scattered '(i * 7919::int8 % 60000)::int4'
\set range '''SELECT * FROM %I WHERE k < 17400'''

-- A few deleted rows are not worth a visit to the heap.
CALL pg_temp.fill(:'scattered', 60000);
CREATE TEMP TABLE costs (same boolean, btree bigint, killidx bigint);
SELECT format('CALL pg_temp.remove(%L)', 'hashint4(i) & 127 = ' || n),
       format('INSERT INTO costs SELECT * FROM pg_temp.both(%L, ''Bitmap'')', :range)
FROM generate_series(1, 5) n \gexec
SELECT bool_and(same) AS same, sum(killidx) <= 1.5 * sum(btree) AS within_bound FROM costs;

-- Many cost one more pass over the heap, once.
CREATE PROCEDURE pg_temp.after_deleting(percent integer, query text) LANGUAGE plpgsql AS $$
DECLARE
    first record;
    later record;
BEGIN
    CALL pg_temp.fill('(i * 7919::int8 % 60000)::int4', 60000);
    CALL pg_temp.remove(format('abs(hashint4(i) %% 100) < %s', percent));
    COMMIT;
    first := pg_temp.both(query, 'Bitmap');
    PERFORM pg_temp.both(query, 'Bitmap') FROM generate_series(1, 3);
    later := pg_temp.both(query, 'Bitmap');
    RAISE WARNING '% percent: same rows %, first within bound %, later cheaper %', percent,
        first.same AND later.same, first.killidx <= 3 * first.btree,
        later.killidx <= later.btree * CASE WHEN percent < 99 THEN 1.15 ELSE 0.3 END;
    PERFORM killidx_verify('killidx_k', true);
END
$$;
CALL pg_temp.after_deleting(50, :range);
CALL pg_temp.after_deleting(90, :range);
CALL pg_temp.after_deleting(99, :range);
CALL pg_temp.after_deleting(100, :range);

-- With too little memory for them all, a scan checks what it can pay for.
CALL pg_temp.fill(:'scattered', 60000);
CALL pg_temp.remove('i % 10 > 0');
SET work_mem = 64;
SELECT same, killidx <= 3 * btree AS within_bound FROM pg_temp.both(:range, 'Bitmap');
SELECT entries < 60000 AS made_progress FROM killidx_stats('killidx_k');
RESET work_mem;

-- Heap pages that a LIMIT or a BitmapAnd leaves unread pay for nothing.
CALL pg_temp.fill('i % 128', 60000);
CREATE INDEX ON btree ((i % 97));
CREATE INDEX ON killidx USING killidx ((i % 97));
ANALYZE btree, killidx;
CALL pg_temp.remove('hashint4(i) & 3 = 0');
SELECT same, killidx <= 3 * btree + 50 AS within_bound
FROM (VALUES ('SELECT * FROM %I WHERE k = 5 AND i %% 97 = 7', 'BitmapAnd'),
             ('SELECT * FROM %I WHERE k < (SELECT 40) LIMIT 5', 'Limit.*Bitmap')) v (query, pattern),
     pg_temp.both(query, pattern);

-- A few deleted rows at the start do not make a LIMIT read the rest of the leaf.
RESET enable_indexscan;
SET enable_bitmapscan = off;
CALL pg_temp.fill(:'scattered', 60000);
CALL pg_temp.remove('k < 14');
SELECT same, killidx <= 3 * btree + 30 AS within_bound
FROM pg_temp.both('SELECT * FROM %I ORDER BY k LIMIT 5', 'Index Scan');

-- Lookups among deleted rows do not each pay for a merge.
CALL pg_temp.remove('true');
SELECT rows FROM pg_temp.run('SELECT * FROM btree ORDER BY k');
SET killidx.reclaim = off;
SELECT rows FROM pg_temp.run('SELECT * FROM killidx ORDER BY k');
RESET killidx.reclaim;
SELECT same, killidx <= 3 * btree AS within_bound
FROM pg_temp.both('SELECT (SELECT i FROM %I WHERE k = n) FROM generate_series(1, 60000, 900) n',
                  'Index Scan');

-- Planning marks what the server's probe for the lowest value has read, and no more.
RESET enable_seqscan;
CREATE FUNCTION pg_temp.planning_buffers(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (BUFFERS, FORMAT JSON) ' || query INTO plan;
    RETURN (plan -> 0 -> 'Planning' -> 'Local Hit Blocks')::bigint
           + (plan -> 0 -> 'Planning' -> 'Local Read Blocks')::bigint;
END
$$;
CALL pg_temp.fill('i', 60000);
CALL pg_temp.remove('i <= 59000');
SELECT btree > 100 AS probed, killidx <= 3 * btree AS within_bound
FROM pg_temp.planning_buffers('SELECT * FROM btree WHERE k < 5') btree,
     pg_temp.planning_buffers('SELECT * FROM killidx WHERE k < 5') killidx;
SELECT entries BETWEEN 50000 AND 59000 AS made_progress FROM killidx_stats('killidx_k');

-- The same holds for entries that could be removed with no visit to the heap.
SET killidx.kill_tuples = off;
SET enable_seqscan = off;
SELECT rows FROM pg_temp.fourth_run('SELECT * FROM killidx ORDER BY k LIMIT 1');
RESET killidx.kill_tuples;
SELECT pg_temp.planning_buffers('SELECT * FROM killidx WHERE k < 5') < 50 AS few_buffers;
SELECT retired_entries > 45000 AS left_for_a_query FROM killidx_stats('killidx_k');
