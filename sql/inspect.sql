-- killidx_verify, killidx_stats and killidx_page_items on sound indexes.
-- Damaged ones are in t/014_verifier.pl.
CREATE SCHEMA inspect;
SET search_path = inspect, public;

CREATE FUNCTION all_items(index regclass)
RETURNS TABLE (block bigint, level integer, kind text, key text[], heap_tid tid,
               mark text, child bigint)
LANGUAGE sql AS $$
    SELECT block, level, kind, key, heap_tid, mark, child
    FROM generate_series(0, pg_relation_size(index) / 8192 - 1) block,
         killidx_page_items(index, block)
$$;

--
-- An empty index, and one page
--
CREATE TEMP TABLE small (a int, b text, c numeric);
CREATE INDEX small_i ON small USING killidx (a DESC, b) INCLUDE (c);
SELECT killidx_verify('small_i', true);
SELECT * FROM killidx_stats('small_i');
SELECT count(*) FROM all_items('small_i');

INSERT INTO small VALUES (1, 'one', 1.0), (2, 'a, "b"', NULL), (NULL, 'NULL', 3.00),
                         (1, NULL, 4);
SELECT killidx_verify('small_i', true);
SELECT * FROM killidx_stats('small_i');
SELECT * FROM killidx_page_items('small_i', 1);

--
-- Two levels, with posting lists
--
CREATE TEMP TABLE lists AS SELECT g / 3 AS k FROM generate_series(0, 2999) g;
CREATE INDEX lists_i ON lists USING killidx (k);
SELECT killidx_verify('lists_i', true);
SELECT * FROM killidx_stats('lists_i');
SELECT * FROM killidx_page_items('lists_i', 1);
SELECT * FROM killidx_page_items('lists_i', 2) LIMIT 6;

-- The entries are exactly the table's rows.
SELECT count(*) AS pairs, count(l.k) AS rows, count(i.key) AS entries
FROM lists l
FULL JOIN (SELECT * FROM all_items('lists_i') WHERE kind = 'entry') i
       ON i.heap_tid = l.ctid AND i.key[1]::int = l.k;

-- Marks, and free pages.
SET killidx.reclaim = off;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
DELETE FROM lists WHERE k + 0 < 750;
EXPLAIN (COSTS OFF) SELECT count(*) FROM lists WHERE k >= 0;
SELECT count(*) FROM lists WHERE k >= 0;
SELECT killidx_verify('lists_i', true);
SELECT entries, dead_entries, retired_entries FROM killidx_stats('lists_i');
SELECT mark, count(*) FROM all_items('lists_i') WHERE kind = 'entry'
GROUP BY mark ORDER BY mark;
RESET killidx.reclaim;
RESET enable_seqscan;
RESET enable_bitmapscan;
VACUUM lists;
SELECT killidx_verify('lists_i', true);
SELECT entries, dead_entries, free_pages > 0 AS freed,
       (1 + internal_pages + leaf_pages + free_pages) * 8192 =
           pg_relation_size('lists_i') AS adds_up
FROM killidx_stats('lists_i');

--
-- Rows that are hard to find again
--
CREATE TABLE hard (id int, body text, amount numeric, note text) WITH (fillfactor = 50);
CREATE INDEX hard_body ON hard USING killidx (body);
CREATE INDEX hard_partial ON hard USING killidx (amount) WHERE id % 2 = 0;
SET client_min_messages = error; -- before 18 this warns of ON CONFLICT
CREATE UNIQUE INDEX hard_expression ON hard USING killidx ((id * 2), length(body));
RESET client_min_messages;

-- The same value plain, compressed and out of line.
ALTER TABLE hard ALTER body SET STORAGE PLAIN;
INSERT INTO hard VALUES (1, repeat('x', 2500), 1.0);
ALTER TABLE hard ALTER body SET STORAGE EXTERNAL;
INSERT INTO hard VALUES (2, repeat('x', 2500), 1.00);
ALTER TABLE hard ALTER body SET STORAGE EXTENDED;
INSERT INTO hard VALUES (3, repeat('x', 2500), 1.000), (4, repeat('x', 100000), 1);
INSERT INTO hard SELECT g, nullif(g % 10, 0), g FROM generate_series(5, 500) g;

-- HOT chains, rolled-back rows, and values that would no longer be compressed.
UPDATE hard SET note = 'first';
UPDATE hard SET note = 'second' WHERE id % 3 = 0;
BEGIN;
UPDATE hard SET id = -id;
ROLLBACK;
ALTER TABLE hard ALTER body SET STORAGE PLAIN;

-- Changes of our own transaction count too.
BEGIN;
DELETE FROM hard WHERE id = 10;
INSERT INTO hard VALUES (10, NULL, 10);
SELECT index, killidx_verify(index, true)
FROM unnest('{hard_body, hard_partial, hard_expression}'::regclass[]) index;
COMMIT;

-- No lock is left behind.
BEGIN;
SELECT killidx_verify('hard_body', true);
SELECT count(*) FROM pg_locks
WHERE pid = pg_backend_pid() AND relation IN ('hard'::regclass, 'hard_body'::regclass);
COMMIT;

-- An expression that was not as immutable as it claimed.
CREATE FUNCTION shifted(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN n + current_setting('inspect.shift')::int; END $$;
SET inspect.shift = 0;
CREATE INDEX small_shifted ON small USING killidx (shifted(a));
CREATE INDEX small_chosen ON small USING killidx (a) WHERE shifted(a) < 3;
SET inspect.shift = 1;
SELECT killidx_verify('small_shifted');
SELECT killidx_verify('small_shifted', true);
SELECT killidx_verify('small_chosen', true);

--
-- Wrong arguments
--
SELECT killidx_verify(NULL) IS NULL AS verify,
       killidx_verify('small_i', NULL) IS NULL AS verify_rows,
       killidx_stats(NULL) IS NULL AS stats,
       (SELECT count(*) FROM killidx_page_items(NULL, 1)) AS items,
       (SELECT count(*) FROM killidx_page_items('small_i', NULL)) AS block_items;
SELECT killidx_verify(0);
SELECT killidx_verify('small');
CREATE VIEW a_view AS SELECT 1 AS one;
SELECT killidx_stats('a_view');
CREATE INDEX small_btree ON small (a);
SELECT killidx_page_items('small_btree', 1);

SELECT killidx_page_items('small_i', -1);
SELECT killidx_page_items('small_i', 2);
SELECT killidx_page_items('small_i', 4294967297);

\set VERBOSITY sqlstate
CREATE UNIQUE INDEX CONCURRENTLY hard_invalid ON hard USING killidx (note);
\set VERBOSITY default
SELECT killidx_verify('hard_invalid');

-- A declaration that does not match the library is an error.
CREATE FUNCTION more_stats(regclass, OUT levels int, OUT b bigint, OUT c bigint,
    OUT d bigint, OUT e bigint, OUT f bigint, OUT g bigint, OUT h float8, OUT i text)
AS 'killidx', 'killidx_stats' LANGUAGE C STRICT;
CREATE FUNCTION other_stats(regclass, OUT levels text, OUT b bigint, OUT c bigint,
    OUT d bigint, OUT e bigint, OUT f bigint, OUT g bigint, OUT h float8)
AS 'killidx', 'killidx_stats' LANGUAGE C STRICT;
CREATE FUNCTION fewer_items(regclass, bigint, OUT level int, OUT item int)
RETURNS SETOF record AS 'killidx', 'killidx_page_items' LANGUAGE C STRICT;
SELECT * FROM more_stats('small_i');
SELECT * FROM other_stats('small_i');
SELECT * FROM fewer_items('small_i', 1);

--
-- Partitioned indexes
--
CREATE TABLE parted (k int) PARTITION BY RANGE (k);
CREATE INDEX parted_i ON parted USING killidx (shifted(k));
SELECT killidx_verify('parted_i', true), killidx_format('parted_i'), *
FROM killidx_stats('parted_i');

CREATE TABLE part_tall PARTITION OF parted FOR VALUES FROM (0) TO (2000);
CREATE TABLE part_rest PARTITION OF parted DEFAULT PARTITION BY HASH (k);
CREATE TABLE part_0 PARTITION OF part_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part_1 PARTITION OF part_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT generate_series(1, 2100);
SELECT killidx_verify('parted_i', true), killidx_format('parted_i');
SELECT relid, levels, internal_pages, leaf_pages, entries, round(leaf_fill) AS leaf_fill
FROM pg_partition_tree('parted_i'), killidx_stats(relid) ORDER BY relid::text;
SELECT killidx_page_items('parted_i', 1);

BEGIN;
SELECT killidx_verify('parted_i', true);
SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relnamespace = 'inspect'::regnamespace;
COMMIT;

-- A fault in one partition, two levels down, is found.
SET inspect.shift = 2;
INSERT INTO part_1 VALUES (3001);
SET inspect.shift = 1;
SELECT killidx_verify('parted_i', true);

CREATE INDEX parted_unfinished ON ONLY parted USING killidx (k);
SELECT killidx_verify('parted_unfinished');

--
-- Rights
--
CREATE ROLE regress_inspect_owner;
CREATE ROLE regress_inspect_reader IN ROLE pg_read_all_data;
CREATE ROLE regress_inspect_monitor IN ROLE pg_monitor;
GRANT ALL ON SCHEMA inspect TO PUBLIC;

SET ROLE regress_inspect_owner;
CREATE TABLE secret AS SELECT 42 AS k;
CREATE INDEX secret_i ON secret USING killidx (k);
SELECT killidx_verify('secret_i', true), entries FROM killidx_stats('secret_i');
SELECT key FROM killidx_page_items('secret_i', 1);

SET ROLE regress_inspect_reader;
SELECT killidx_verify('secret_i');
SELECT killidx_stats('secret_i');
SELECT killidx_format('secret_i');
SELECT killidx_page_items('secret_i', 1);

SET ROLE regress_inspect_monitor;
SELECT killidx_verify('secret_i'), killidx_format('secret_i'), entries FROM killidx_stats('secret_i');
SELECT killidx_verify('secret_i', true);
SELECT killidx_page_items('secret_i', 1);

-- Owning a partitioned table gives no right to another role's partition.
RESET ROLE;
ALTER TABLE parted OWNER TO regress_inspect_owner;
SET ROLE regress_inspect_owner;
SELECT killidx_stats('parted_i');

-- Row security hides keys from an owner who is subject to it, but not rows
-- from the verifier.
SET ROLE regress_inspect_owner;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
SELECT key FROM killidx_page_items('secret_i', 1);
ALTER TABLE secret FORCE ROW LEVEL SECURITY;
SELECT key FROM killidx_page_items('secret_i', 1);
SELECT killidx_verify('secret_i', true);

-- Expressions run as the owner, restricted, and their settings do not last.
CREATE FUNCTION nosy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'running as %', current_user;
    PERFORM set_config('inspect.shift', '99', false);
    IF current_setting('inspect.escape', true) = 'on' THEN
        PERFORM set_config('role', 'none', false);
    END IF;
    RETURN n;
END $$;
CREATE INDEX secret_nosy ON secret USING killidx (nosy(k));
RESET ROLE;
SELECT killidx_verify('secret_nosy', true);
SELECT current_user = session_user AS restored, current_setting('inspect.shift');
SET inspect.escape = on;
\set VERBOSITY sqlstate
SELECT killidx_verify('secret_nosy', true);
\set VERBOSITY default
SELECT current_user = session_user AS restored;

-- The caller's search_path does not decide which functions an expression calls.
CREATE FUNCTION size_of(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN abs(n); END $$;
CREATE INDEX secret_size ON secret USING killidx (size_of(k));
CREATE SCHEMA inspect_other;
GRANT USAGE ON SCHEMA inspect_other TO PUBLIC;
CREATE FUNCTION inspect_other.abs(int) RETURNS int IMMUTABLE RETURN 0;
SET search_path = inspect_other, pg_catalog, inspect, public;
SELECT size_of(42);
SELECT killidx_verify('secret_size', true);
SHOW search_path;

SET client_min_messages = warning;
DROP SCHEMA inspect_other CASCADE;
DROP SCHEMA inspect CASCADE;
DROP ROLE regress_inspect_owner, regress_inspect_reader, regress_inspect_monitor;
