--
-- killidx_clean and killidx_activity, without preloading
--
-- The tables are temporary, so that no other session's snapshot holds back
-- their dead rows.
--
CREATE TEMP TABLE cleaned (id int, label text);
INSERT INTO cleaned SELECT n, 'row ' || n FROM generate_series(1, 10000) n;
CREATE INDEX cleaned_plain ON cleaned USING killidx (id);
CREATE INDEX cleaned_partial ON cleaned USING killidx (label) WHERE id % 2 = 0;
CREATE INDEX cleaned_expression ON cleaned USING killidx ((-id));
CREATE INDEX cleaned_btree ON cleaned (id);
CREATE TEMP VIEW entries AS
SELECT index, entries, dead_entries, retired_entries,
       killidx_verify(index, true)::text AS verified
FROM unnest('{cleaned_plain,cleaned_partial,cleaned_expression}'::regclass[]) index,
     killidx_stats(index);

-- Nothing to do
SELECT * FROM killidx_clean('cleaned');

-- 9,000 rows have 22,500 entries.
DELETE FROM cleaned WHERE id + 0 > 1000;
SELECT indexes, entries_marked, entries_retired, entries_removed,
       pages_merged > 0 AS merged, heap_pages_pruned > 0 AS pruned
FROM killidx_clean('cleaned');
TABLE entries;
SELECT * FROM killidx_clean('cleaned');

-- Rows that never committed go; those whose deletion may yet be undone stay.
BEGIN;
INSERT INTO cleaned SELECT n, 'undone' FROM generate_series(1, 100) n;
ROLLBACK;
BEGIN;
DELETE FROM cleaned;
SELECT entries_removed FROM killidx_clean('cleaned');
ROLLBACK;
TABLE entries;

-- It goes by the session's settings.
DELETE FROM cleaned WHERE id + 0 > 900;
SET killidx.kill_tuples = off;
SELECT entries_marked, entries_retired, entries_removed FROM killidx_clean('cleaned');
RESET killidx.kill_tuples;
SET killidx.reclaim = off;
SELECT entries_marked, entries_retired, entries_removed FROM killidx_clean('cleaned');
RESET killidx.reclaim;
SELECT entries_marked, entries_retired, entries_removed FROM killidx_clean('cleaned');

-- An invalid index is passed over.
UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'cleaned_plain'::regclass;
SELECT indexes FROM killidx_clean('cleaned');

-- Partitions, at any depth
CREATE TEMP TABLE parted (id int) PARTITION BY RANGE (id);
CREATE TEMP TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
CREATE TEMP TABLE high PARTITION OF parted DEFAULT PARTITION BY HASH (id);
CREATE TEMP TABLE high_all PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE INDEX ON parted USING killidx (id);
INSERT INTO parted SELECT generate_series(0, 199);
DELETE FROM parted WHERE id % 2 = 0;
SELECT indexes, entries_removed FROM killidx_clean('parted');

-- Bad arguments, and rights
SELECT killidx_clean(NULL);
SELECT killidx_clean(0);
SELECT killidx_clean('cleaned_partial');
SELECT killidx_clean('entries');
CREATE TABLE owned (id int);
CREATE INDEX owned_index ON owned USING killidx (id);
CREATE ROLE regress_cleaner;
GRANT ALL ON owned TO regress_cleaner;
SET ROLE regress_cleaner;
SELECT indexes FROM killidx_clean('owned');
RESET ROLE;
ALTER TABLE owned OWNER TO regress_cleaner;
SET ROLE regress_cleaner;
SELECT indexes FROM killidx_clean('owned');

-- Before version 17, the view has counters only if the library is preloaded.
SELECT index, table_name FROM killidx_activity WHERE table_name = 'owned'::regclass;
RESET ROLE;
SELECT (passes IS NOT NULL) = (current_setting('shared_preload_libraries') ~ 'killidx' OR
                               current_setting('server_version_num')::int >= 170000)
       AS as_expected
FROM killidx_activity WHERE table_name = 'owned'::regclass;

DROP TABLE owned, parted;
DROP VIEW entries;
DROP TABLE cleaned;
DROP ROLE regress_cleaner;
