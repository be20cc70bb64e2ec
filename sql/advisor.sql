-- killidx_candidates.  A scan cannot mark the entries of rows that its own
-- transaction has deleted, so it reads them again and again, as it would beside an
-- old snapshot.
CREATE SCHEMA advisor;
SET search_path = advisor, public;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

CREATE PROCEDURE repeat(times int4, query text) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1..times LOOP
        EXECUTE query USING n;
    END LOOP;
END
$$;
CREATE PROCEDURE numbers(name text, size int4) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I WITH (autovacuum_enabled = off) AS '
                   'SELECT n AS id, n AS other FROM generate_series(1, %s) n', name, size);
    EXECUTE format('CREATE INDEX ON %I (id)', name);
END
$$;
CREATE VIEW candidates AS
SELECT * FROM killidx_candidates
WHERE table_name IN (SELECT oid FROM pg_class WHERE relnamespace = 'advisor'::regnamespace);

-- Listed: the few rows that change in a calm table.  Its other index is not read.
CALL numbers('orders', 50000);
CREATE INDEX orders_open ON orders (other) WHERE other <= 1000;
VACUUM ANALYZE orders;
BEGIN;
DELETE FROM orders WHERE other + 0 <= 990;
CALL repeat(100, 'SELECT * FROM orders WHERE other <= 1000 ORDER BY other LIMIT 1');
COMMIT;

-- Listed: a queue that is read in the order of its primary key, which must stay.
CREATE TABLE queue (id int4 PRIMARY KEY, other int4) WITH (autovacuum_enabled = off);
INSERT INTO queue SELECT generate_series(1, 2010);
BEGIN;
DELETE FROM queue WHERE id + 0 <= 2000;
CALL repeat(100, 'SELECT * FROM queue ORDER BY id LIMIT 1');
COMMIT;

-- Listed once: a partitioned index, with the sum of its partitions.
CREATE TABLE p (a int4, b int4) PARTITION BY LIST (a);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) WITH (autovacuum_enabled = off);
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2) WITH (autovacuum_enabled = off);
CREATE INDEX p_b ON p (b);
INSERT INTO p SELECT CASE WHEN n <= 200 THEN 1 ELSE 2 END, n FROM generate_series(1, 500) n;
BEGIN;
DELETE FROM p WHERE b + 0 > 0;
CALL repeat(30, 'SELECT * FROM p WHERE b > 0');
COMMIT;

-- Listed: entries that are marked dead and never returned, but fill many pages.
CALL numbers('drained', 30000);
DELETE FROM drained WHERE id + 0 < 30000;
CALL repeat(5000, 'SELECT * FROM drained ORDER BY id LIMIT 1');

-- Listed: a key whose lookups each meet a few dead versions, but the same ones often.
CREATE TABLE stock (id int4 PRIMARY KEY, pad char(500)) WITH (autovacuum_enabled = off);
INSERT INTO stock SELECT generate_series(1, 200), '';
BEGIN;
CALL repeat(3, 'UPDATE stock SET pad = $1');
CALL repeat(5000, 'SELECT * FROM stock WHERE id = 1 + $1 % 200');
COMMIT;

-- Not listed: lookups that meet each dead version once.
CALL numbers('lookups', 5000);
CREATE INDEX ON lookups (other);
BEGIN;
CALL repeat(3, 'UPDATE lookups SET other = other + 1');
CALL repeat(5000, 'SELECT * FROM lookups WHERE id = $1');
COMMIT;

-- Not listed: index-only and bitmap scans of live rows, which fetch none by the index.
CALL numbers('counted', 10000);
CALL numbers('summed', 10000);
DELETE FROM counted WHERE id + 0 > 5000;
DELETE FROM summed WHERE id + 0 > 5000;
VACUUM counted, summed;
CALL repeat(300, 'SELECT count(*) FROM counted WHERE id > 0');
SET enable_bitmapscan = on;
SET enable_indexscan = off;
CALL repeat(20, 'SELECT sum(other) FROM summed WHERE id > 0');
RESET enable_indexscan;
SET enable_bitmapscan = off;

-- Not listed: a primary key whose readers pay less than a second index would cost.
CREATE TABLE purged (id int4 PRIMARY KEY) WITH (autovacuum_enabled = off);
INSERT INTO purged SELECT generate_series(1, 20000);
DELETE FROM purged WHERE id + 0 <= 15000;
SELECT id FROM purged ORDER BY id LIMIT 1;

RESET enable_seqscan;
RESET enable_bitmapscan;
SELECT pg_stat_force_next_flush();
SELECT index, table_name,
       CASE WHEN wasted_reads > 1e7 THEN 'over 10 million'
            ELSE round(wasted_reads, -3)::text END AS wasted,
       regexp_replace(reason, 'about \d+', 'about N') AS reason
FROM candidates;

-- The indexes that are not listed did return many entries that led to no row.
SELECT indexrelname, idx_tup_read - idx_tup_fetch >= 10000 AS many
FROM pg_stat_user_indexes
WHERE schemaname = 'advisor' AND idx_scan > 0 AND relname !~ '^(orders|queue|drained|stock|p\d)$'
ORDER BY 1;

-- Anyone may look.
CREATE ROLE regress_killidx_advisor;
SET ROLE regress_killidx_advisor;
SELECT index, cardinality(commands) FROM killidx_candidates WHERE index::text LIKE 'advisor.%';
RESET ROLE;
DROP ROLE regress_killidx_advisor;

-- An index stays listed until its switch is finished, one command at a time.
SELECT commands[1] FROM candidates WHERE table_name = 'orders'::regclass \gexec
SELECT commands[1] FROM candidates WHERE table_name = 'orders'::regclass \gexec
SELECT index, reason FROM candidates WHERE table_name = 'orders'::regclass;
SELECT commands[1] FROM candidates WHERE table_name = 'orders'::regclass \gexec

-- It is not listed if somebody has made the same killidx by hand.
CREATE INDEX by_hand ON p USING killidx (b);
SELECT unnest(commands) FROM candidates \gexec
SELECT index FROM candidates;

SET client_min_messages = warning;
DROP SCHEMA advisor CASCADE;
