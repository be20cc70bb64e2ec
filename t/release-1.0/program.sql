-- A program written for release 1.0.  It uses every function, view, column,
-- setting and option of that release, and must print the same on later ones.
-- It prints nothing that depends on the layout of pages or on timing.
CREATE SCHEMA program;
SET search_path = program, public;
SET client_min_messages = error;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

SELECT 'settings', current_setting('killidx.wal_format'), current_setting('killidx.cleaner'),
       current_setting('killidx.cleaner_share'), current_setting('killidx.cleaner_memory');

-- Options, and inspection
CREATE TABLE jobs (id bigint, queue text, note text);
INSERT INTO jobs SELECT n, 'q' || n % 3, 'n' || n FROM generate_series(1, 100) n;
CREATE UNIQUE INDEX by_id ON jobs USING killidx (id) INCLUDE (note) WITH (fillfactor = 70);
CREATE INDEX by_queue ON jobs USING killidx (queue text_pattern_ops)
    WITH (deduplicate_items = off);
ALTER INDEX by_queue SET (fillfactor = 100, deduplicate_items = on);
SELECT 'options', relname, reloptions FROM pg_class
WHERE oid IN ('by_id'::regclass, 'by_queue'::regclass) ORDER BY relname;

SELECT 'verify', killidx_verify('by_id'), killidx_verify('by_id', true),
       killidx_verify(index => 'by_queue', heapallindexed => true);
SELECT 'stats', levels, internal_pages, leaf_pages, free_pages, entries, dead_entries,
       retired_entries, round(leaf_fill / 10)
FROM killidx_stats(index => 'by_id');
SELECT 'item', level, item, kind, bytes, key, included, heap_tid, mark, child, summarised
FROM killidx_page_items(index => 'by_id', block => 1) LIMIT 2;

-- The three switches, and cleaning
SET killidx.kill_tuples = off;
SET killidx.retire = off;
SET killidx.reclaim = off;
DELETE FROM jobs WHERE id <= 60;
SELECT 'rows', count(queue) FROM jobs WHERE id > 0;
SELECT 'unmarked', entries, dead_entries, retired_entries FROM killidx_stats('by_id');
SET killidx.kill_tuples = on;
SET killidx.retire = on;
SELECT 'rows', count(queue) FROM jobs WHERE id > 0;
SELECT 'marked', entries, dead_entries + retired_entries FROM killidx_stats('by_id');
SET killidx.reclaim = on;
SELECT 'clean', indexes, entries_marked >= 0, entries_retired, entries_removed,
       pages_merged, heap_pages_pruned >= 0
FROM killidx_clean(tbl => 'jobs');
SELECT 'activity', index, table_name, entries_marked >= 0, entries_retired >= 0,
       entries_removed, pages_merged, pages_reused, passes >= 0, sweeps >= 0,
       coalesce(last_pass <= now(), true)
FROM killidx_activity WHERE table_name = 'jobs'::regclass ORDER BY index::text;

-- Advice, and switching there and back.  The open transaction of the deletion
-- keeps the reads from marking the btree's entries.
CREATE TABLE queue AS SELECT n AS id, n AS priority FROM generate_series(1, 20000) n;
CREATE INDEX queue_order ON queue (id) WITH (fillfactor = 80);
COMMENT ON INDEX queue_order IS 'claims';
BEGIN;
DELETE FROM queue WHERE id + 0 < 19990;
SELECT 'claims', sum((SELECT priority FROM queue WHERE id > -n ORDER BY id LIMIT 1))
FROM generate_series(1, 60) n;
SELECT FROM pg_stat_force_next_flush();
COMMIT;
SELECT 'candidate', index, table_name, reason <> '',
       commands = killidx_switch_commands(index => index, method => 'killidx')
FROM killidx_candidates WHERE table_name = 'queue'::regclass;

CREATE VIEW queue_indexes AS
SELECT pg_get_indexdef(indexrelid), indisvalid, obj_description(indexrelid, 'pg_class')
FROM pg_index WHERE indrelid = 'queue'::regclass;

\o /dev/null
SELECT unnest(commands) FROM killidx_candidates WHERE table_name = 'queue'::regclass \gexec
\o
SELECT 'switched', * FROM queue_indexes;
\o /dev/null
SELECT unnest(killidx_switch_commands('queue_order', 'btree')) \gexec
\o
SELECT 'switched back', * FROM queue_indexes;
SELECT 'nothing to do', killidx_switch_commands('queue_order', 'btree');

-- A type from another extension
CREATE EXTENSION citext;
SELECT 'synced', killidx_sync_opclasses();
CREATE TABLE people AS SELECT 'Ann'::citext AS name;
CREATE INDEX ON people USING killidx (name);
SELECT 'found', name FROM people WHERE name = 'ANN';

DROP SCHEMA program CASCADE;
