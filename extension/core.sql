--
-- The access method's functions, inspection and cleaning
--
-- The Makefile joins the files of this folder into the script that installs the
-- current version, and into the one that updates the last release.  These rules
-- hold for all of them.
--
-- Users may have views and grants on our objects, so nothing public is dropped:
-- a function is replaced or overloaded, and a view gains columns at its end.
-- Objects named killidx_internal_* are no part of the interface, and an update
-- drops them first.  What only a new installation does is in install.sql.
--
-- Another role may be able to create objects in the extension's schema.  So the
-- scripts and every function in them keep that schema off their search_path, and
-- pass our functions exactly the types that they declare.
--
-- A function's body is parsed under its caller's settings, so a backslash stands
-- only in an E'' string.  Entry points turn JIT off: compiling their queries can
-- take minutes.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION @extschema@.killidx_handler(internal) RETURNS index_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C;

-- The server rejects a type without a class before it calls the access method,
-- so only an event trigger can point to killidx_sync_opclasses().
CREATE OR REPLACE FUNCTION @extschema@.killidx_check_create_index() RETURNS event_trigger
AS 'MODULE_PATHNAME' LANGUAGE C;

-- Before PostgreSQL 18, plans call this to bring a row comparison to a scan.
CREATE OR REPLACE FUNCTION @extschema@.killidx_row_bound(internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
GRANT EXECUTE ON FUNCTION @extschema@.killidx_row_bound(internal) TO PUBLIC;

--
-- Inspection
--
-- These check privileges themselves.  The table's owner may use them all.
-- Members of pg_stat_scan_tables may use those that read no row and show no
-- key: killidx_format, killidx_stats, and killidx_verify without heapallindexed.

CREATE OR REPLACE FUNCTION @extschema@.killidx_verify(
    index regclass,
    heapallindexed boolean DEFAULT false)
RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.killidx_verify(regclass, boolean) IS
    'raise an error if a killidx index is damaged';

-- "entries" counts heap TIDs, marked or not, and "retired_entries" those that
-- are not yet dead.  "leaf_fill" is a percentage.
CREATE OR REPLACE FUNCTION @extschema@.killidx_stats(
    index regclass,
    OUT levels integer,
    OUT internal_pages bigint,
    OUT leaf_pages bigint,
    OUT free_pages bigint,
    OUT entries bigint,
    OUT dead_entries bigint,
    OUT retired_entries bigint,
    OUT leaf_fill double precision)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.killidx_stats(regclass) IS
    'count the pages and entries of a killidx index';

-- A row for each heap TID of an entry, and for each high key and downlink.
-- The key of those two may lack trailing columns and the heap TID.
CREATE OR REPLACE FUNCTION @extschema@.killidx_page_items(
    index regclass,
    block bigint,
    OUT level integer,      -- of the page; leaves are 0
    OUT item integer,       -- shared by the TIDs of a posting list
    OUT kind text,          -- 'entry', 'high key' or 'downlink'
    OUT bytes integer,      -- of the whole item
    OUT key text[],
    OUT included text[],    -- entries only
    OUT heap_tid tid,
    OUT mark text,          -- entries only: 'live', 'retired' or 'dead'
    OUT child bigint,       -- downlinks only
    OUT summarised boolean) -- downlinks only: every TID below is marked
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED ROWS 300;
COMMENT ON FUNCTION @extschema@.killidx_page_items(regclass, bigint) IS
    'list the items on a page of a killidx index';

CREATE OR REPLACE FUNCTION @extschema@.killidx_format(index regclass) RETURNS integer
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.killidx_format(regclass) IS
    'the version of the page format that a killidx index has';

--
-- Cleaning
--

-- It checks privileges itself: the caller must own the table.
CREATE OR REPLACE FUNCTION @extschema@.killidx_clean(
    tbl regclass,
    OUT indexes bigint,
    OUT entries_marked bigint,
    OUT entries_retired bigint,
    OUT entries_removed bigint,
    OUT pages_merged bigint,
    OUT heap_pages_pruned bigint)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION @extschema@.killidx_clean(regclass) IS
    'remove the dead entries from all killidx indexes of a table';

-- Null before PostgreSQL 17, unless the library is preloaded.
CREATE FUNCTION @extschema@.killidx_internal_activity(
    index oid,
    OUT entries_marked bigint,
    OUT entries_retired bigint,
    OUT entries_removed bigint,
    OUT pages_merged bigint,
    OUT pages_reused bigint,
    OUT passes bigint,
    OUT sweeps bigint,
    OUT last_pass timestamptz,
    OUT vacuums bigint,
    OUT entries_skipped bigint,
    OUT subtrees_skipped bigint,
    OUT entries_read_for_old_snapshot bigint)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL SAFE;

CREATE OR REPLACE VIEW @extschema@.killidx_activity AS
SELECT i.indexrelid::regclass AS index, i.indrelid::regclass AS table_name,
       counters.*
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am am ON am.oid = c.relam,
     @extschema@.killidx_internal_activity(i.indexrelid) counters
WHERE am.amname = 'killidx' AND c.relkind = 'i' AND c.relpersistence <> 't';
COMMENT ON VIEW @extschema@.killidx_activity IS
    'what has been cleaned out of each killidx index since the server started';
