-- A program written for release 1.1.  It uses what that release added to 1.0, and
-- must print the same on later ones.  It prints nothing that depends on the layout
-- of pages or on timing.
CREATE SCHEMA program;
SET search_path = program, public;
SET client_min_messages = error;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

SELECT 'settings', current_setting('killidx.cleaner_vacuum');

-- Inspecting a partitioned index
CREATE TABLE events (id bigint, kind text) PARTITION BY HASH (id);
CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO events SELECT n, 'k' || n % 3 FROM generate_series(1, 2000) n;
CREATE INDEX by_id ON events USING killidx (id);
SELECT 'format', killidx_format(index => 'by_id') >= 2, killidx_format('events_0_id_idx') >= 2;
SELECT 'verify', killidx_verify('by_id', heapallindexed => true);
SELECT 'stats', levels, entries, dead_entries, retired_entries FROM killidx_stats('by_id');

-- The new switches change no answer
SET killidx.page_scans = off;
SET killidx.prefer_index = off;
SET killidx.track_deletes = off;
SET killidx.check_opclasses = off;
DELETE FROM events WHERE id % 10 = 0;
SELECT 'off', count(kind), sum(id) FROM events WHERE id > 100;
SET killidx.page_scans = on;
SET killidx.prefer_index = on;
SET killidx.track_deletes = on;
SET killidx.check_opclasses = on;
SELECT 'on', count(kind), sum(id) FROM events WHERE id > 100;
SELECT 'clean', indexes FROM killidx_clean('events');
SELECT 'activity', index, vacuums FROM killidx_activity
WHERE table_name IN ('events_0'::regclass, 'events_1'::regclass) ORDER BY index::text;

-- Advice.  The open transaction of the deletion keeps the reads from marking the
-- btree's entries.
CREATE TABLE queue AS SELECT n AS id, n AS priority FROM generate_series(1, 20000) n;
CREATE INDEX queue_order ON queue (id);
BEGIN;
DELETE FROM queue WHERE id + 0 < 19990;
SELECT 'claims', sum((SELECT priority FROM queue WHERE id > -n ORDER BY id LIMIT 1))
FROM generate_series(1, 60) n;
SELECT FROM pg_stat_force_next_flush();
COMMIT;
SELECT 'waste', index, wasted_reads >= 10000 FROM killidx_candidates
WHERE table_name = 'queue'::regclass;

-- The manual's query for alerts, less the part that reads only the server's views
SELECT 'alert', index, 'btree should be switched' FROM killidx_candidates;

-- The blocking switch, of a plain index and of a partitioned one, and the way back
CREATE INDEX by_kind ON events (kind) WHERE id > 5;
CREATE VIEW switched AS
SELECT pg_get_indexdef(indexrelid), indisvalid FROM pg_index
WHERE indrelid IN ('queue'::regclass, 'events'::regclass) ORDER BY 1;

\o /dev/null
SELECT unnest(killidx_switch_commands('queue_order', 'killidx', blocking => true)) \gexec
SELECT unnest(killidx_switch_commands(index => 'by_kind', method => 'killidx', blocking => true)) \gexec
\o
SELECT 'blocking', * FROM switched;
\o /dev/null
SELECT unnest(killidx_switch_commands('queue_order', 'btree', true)) \gexec
SELECT unnest(killidx_switch_commands('by_kind', 'btree', false)) \gexec
\o
SELECT 'switched back', * FROM switched;

-- A killidx beside a primary key
CREATE TABLE counters (id integer PRIMARY KEY, n integer);
\o /dev/null
SELECT unnest(killidx_switch_commands('counters_pkey', 'killidx')) \gexec
\o
SELECT 'beside', amname, indisprimary
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
WHERE indrelid = 'counters'::regclass ORDER BY amname;

-- The manual's query that verifies every index
SELECT 'verified', count(killidx_verify(c.oid, heapallindexed => true))
FROM pg_class c
JOIN pg_index i ON i.indexrelid = c.oid
JOIN pg_am am ON am.oid = c.relam
WHERE am.amname = 'killidx' AND c.relkind = 'i' AND i.indisvalid
  AND (c.relpersistence = 'p' OR c.relpersistence = 'u' AND NOT pg_is_in_recovery());

DROP SCHEMA program CASCADE;
