\echo Use "CREATE EXTENSION killidx" to load this file. \quit

-- Functions written in SQL pin their search_path, and the statements of this
-- script call nothing that an object in the target schema could outmatch.
-- Entry points turn JIT off: compiling their queries can take minutes.

--
-- The access method
--

CREATE FUNCTION killidx_handler(internal) RETURNS index_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE ACCESS METHOD killidx TYPE INDEX HANDLER killidx_handler;
COMMENT ON ACCESS METHOD killidx IS 'B-tree in which a dead entry costs once';

--
-- Operator classes
--

-- Each btree family and class is mirrored under its own name and in its own
-- schema, so that "text_pattern_ops" resolves wherever it would for btree.
--
-- Mirrors of the server's classes are members of the extension.  Mirrors of
-- other classes are ordinary objects: pg_dump restores them after both
-- extensions, and dropping the other one does not take killidx with it.
CREATE FUNCTION killidx_sync_opclasses() RETURNS integer
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    first_user_oid CONSTANT oid := 16384;
    btree CONSTANT oid := (SELECT oid FROM pg_am WHERE amname = 'btree');
    killidx CONSTANT oid := (SELECT oid FROM pg_am WHERE amname = 'killidx');
    home CONSTANT regnamespace :=
        (SELECT extnamespace FROM pg_extension WHERE extname = 'killidx');
    -- Whatever the installation script creates becomes a member.
    installing CONSTANT boolean :=
        NOT EXISTS (SELECT FROM pg_opfamily WHERE opfmethod = killidx);
    twin record;
    item record;
    mirror oid;
    mirror_name text;
    created integer := 0;
BEGIN
    FOR twin IN
        SELECT oid, opfname, oid < first_user_oid AS built_in,
               -- pg_dump passes over ordinary objects in pg_catalog.
               CASE WHEN oid >= first_user_oid
                     AND opfnamespace = 'pg_catalog'::regnamespace
                    THEN home ELSE opfnamespace::regnamespace END AS schema
        FROM pg_opfamily
        WHERE opfmethod = btree
          AND (oid < first_user_oid OR NOT installing)
          AND opfnamespace::regnamespace::text !~ '^pg_temp_'
        ORDER BY oid
    LOOP
        -- The twin may have moved to another schema since it was mirrored.
        SELECT f.oid, format('%s.%I', f.opfnamespace::regnamespace, f.opfname)
        INTO mirror, mirror_name
        FROM pg_opfamily f
        WHERE f.opfmethod = killidx AND f.opfname = twin.opfname
          AND (f.opfnamespace = twin.schema OR EXISTS (
                   SELECT FROM pg_amop ours
                   JOIN pg_amop theirs USING (amopopr, amopstrategy)
                   WHERE ours.amopfamily = f.oid
                     AND theirs.amopfamily = twin.oid))
        ORDER BY f.opfnamespace = twin.schema DESC;

        IF NOT FOUND THEN
            mirror_name := format('%s.%I', twin.schema, twin.opfname);
            EXECUTE format('CREATE OPERATOR FAMILY %s USING killidx',
                           mirror_name);
            IF twin.built_in AND NOT installing THEN
                EXECUTE format('ALTER EXTENSION killidx '
                               'ADD OPERATOR FAMILY %s USING killidx',
                               mirror_name);
            END IF;
        END IF;

        -- One item for each missing class, with the missing members for its
        -- type, and one for all the members that belong to no such class.
        FOR item IN
            WITH missing_class AS (
                SELECT c.*, row_number() OVER (PARTITION BY opcintype
                           ORDER BY opcdefault DESC, oid) = 1 AS owns_members
                FROM pg_opclass c
                WHERE opcfamily = twin.oid
                  AND (oid < first_user_oid OR NOT installing)
                  AND NOT EXISTS (
                      SELECT FROM pg_opclass ours
                      WHERE ours.opcmethod = killidx
                        AND ours.opcintype = c.opcintype
                        AND (ours.opcfamily = mirror AND ours.opcname = c.opcname
                             OR ours.opcdefault AND c.opcdefault))
            ), member AS (
                SELECT oid, amopfamily AS family,
                       amoplefttype AS lefttype, amoprighttype AS righttype,
                       format('OPERATOR %s', amopstrategy) AS slot,
                       amopopr::regoperator::text AS object
                FROM pg_amop WHERE amopfamily IN (twin.oid, mirror)
                UNION ALL
                SELECT oid, amprocfamily, amproclefttype, amprocrighttype,
                       format('FUNCTION 1 (%s, %s)', amproclefttype::regtype,
                              amprocrighttype::regtype),
                       amproc::regprocedure::text
                FROM pg_amproc
                WHERE amprocfamily IN (twin.oid, mirror) AND amprocnum = 1
            ), missing_member AS (
                SELECT * FROM member m
                WHERE family = twin.oid
                  AND (oid < first_user_oid OR NOT installing)
                  AND (lefttype, righttype, slot) NOT IN (
                      SELECT lefttype, righttype, slot FROM member
                      WHERE family = mirror)
            )
            SELECT c.opcdefault, c.opcintype::regtype AS type,
                   c.oid < first_user_oid AS built_in,
                   CASE WHEN c.oid >= first_user_oid
                         AND c.opcnamespace = 'pg_catalog'::regnamespace
                        THEN home ELSE c.opcnamespace::regnamespace END
                       || '.' || quote_ident(c.opcname) AS name,
                   string_agg(m.slot || ' ' || m.object, ', ' ORDER BY m.oid)
                       AS members
            FROM missing_class c
            FULL JOIN missing_member m ON c.owns_members
                AND m.lefttype = c.opcintype AND m.righttype = c.opcintype
            GROUP BY c.oid, c.opcnamespace, c.opcname, c.opcdefault, c.opcintype
            ORDER BY c.oid
        LOOP
            IF item.name IS NULL THEN
                EXECUTE format('ALTER OPERATOR FAMILY %s USING killidx ADD %s',
                               mirror_name, item.members);
                CONTINUE;
            END IF;

            -- The grammar wants at least one entry; this STORAGE is ignored.
            EXECUTE format('CREATE OPERATOR CLASS %s %s FOR TYPE %s '
                           'USING killidx FAMILY %s AS %s',
                           item.name, CASE WHEN item.opcdefault THEN 'DEFAULT' END,
                           item.type, mirror_name,
                           coalesce(item.members, 'STORAGE ' || item.type));
            IF item.built_in AND NOT installing THEN
                EXECUTE format('ALTER EXTENSION killidx '
                               'ADD OPERATOR CLASS %s USING killidx', item.name);
            END IF;
            created := created + 1;
        END LOOP;
    END LOOP;
    RETURN created;
END
$$;
COMMENT ON FUNCTION killidx_sync_opclasses() IS
    'give killidx the operator classes that btree has; returns how many were missing';
REVOKE ALL ON FUNCTION killidx_sync_opclasses() FROM PUBLIC;

SELECT killidx_sync_opclasses();

-- The server rejects a type without a class before it calls the access
-- method, so only an event trigger can point to the function above.
CREATE FUNCTION killidx_check_create_index() RETURNS event_trigger
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE EVENT TRIGGER killidx_check_create_index ON ddl_command_start
WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION killidx_check_create_index();

--
-- Inspection
--
-- These check privileges themselves.  The table's owner may use them all.
-- Members of pg_stat_scan_tables may use those that read no row and show no
-- key: killidx_stats, and killidx_verify without heapallindexed.

CREATE FUNCTION killidx_verify(index regclass,
                               heapallindexed boolean DEFAULT false)
RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION killidx_verify(regclass, boolean) IS
    'raise an error if a killidx index is damaged';

-- "entries" counts heap TIDs, marked or not, and "retired_entries" those that
-- are not yet dead.  "leaf_fill" is a percentage.
CREATE FUNCTION killidx_stats(index regclass,
                              OUT levels integer,
                              OUT internal_pages bigint,
                              OUT leaf_pages bigint,
                              OUT free_pages bigint,
                              OUT entries bigint,
                              OUT dead_entries bigint,
                              OUT retired_entries bigint,
                              OUT leaf_fill double precision)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION killidx_stats(regclass) IS
    'count the pages and entries of a killidx index';

-- A row for each heap TID of an entry, and for each high key and downlink.
-- The key of those two may lack trailing columns and the heap TID.
CREATE FUNCTION killidx_page_items(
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
COMMENT ON FUNCTION killidx_page_items(regclass, bigint) IS
    'list the items on a page of a killidx index';

--
-- Cleaning
--

-- It checks privileges itself: the caller must own the table.
CREATE FUNCTION killidx_clean(tbl regclass,
                              OUT indexes bigint,
                              OUT entries_marked bigint,
                              OUT entries_retired bigint,
                              OUT entries_removed bigint,
                              OUT pages_merged bigint,
                              OUT heap_pages_pruned bigint)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION killidx_clean(regclass) IS
    'remove the dead entries from all killidx indexes of a table';

-- Null unless the library is preloaded.
CREATE FUNCTION killidx_internal_activity(index oid,
                                          OUT entries_marked bigint,
                                          OUT entries_retired bigint,
                                          OUT entries_removed bigint,
                                          OUT pages_merged bigint,
                                          OUT pages_reused bigint,
                                          OUT passes bigint,
                                          OUT sweeps bigint,
                                          OUT last_pass timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL SAFE;

CREATE VIEW killidx_activity AS
SELECT i.indexrelid::pg_catalog.regclass AS index,
       i.indrelid::pg_catalog.regclass AS table_name, counters.*
FROM pg_catalog.pg_index i
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) i.indexrelid
JOIN pg_catalog.pg_am am ON am.oid OPERATOR(pg_catalog.=) c.relam,
     killidx_internal_activity(i.indexrelid) counters
WHERE am.amname OPERATOR(pg_catalog.=) 'killidx'
  AND c.relkind OPERATOR(pg_catalog.=) 'i'
  AND c.relpersistence OPERATOR(pg_catalog.<>) 't';
COMMENT ON VIEW killidx_activity IS
    'what has been cleaned out of each killidx index since the server started';
GRANT SELECT ON killidx_activity TO PUBLIC;

--
-- Switching indexes
--
-- Functions named killidx_internal_* are no part of the interface.

SET LOCAL search_path = pg_catalog, pg_temp;

-- An index's key and INCLUDE columns, as CREATE INDEX takes them.
CREATE FUNCTION @extschema@.killidx_internal_columns(index regclass) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    identifier CONSTANT text := '(?:(?:"[^"]*")+|[^" .]+)';
    head CONSTANT text := format(
        '^CREATE (?:UNIQUE )?INDEX %1$s ON (?:ONLY )?%1$s[.]%1$s USING %1$s ',
        identifier);
    predicate CONSTANT text := (SELECT ' WHERE ' || pg_get_expr(indpred, indrelid)
                                FROM pg_index WHERE indexrelid = index);
    rest text := regexp_replace(pg_get_indexdef(index), head, '');
BEGIN
    rest := left(rest, length(rest) - coalesce(length(predicate), 0));
    rest := regexp_replace(rest, ' WITH [(][^()"]*[)]$', '');
    RETURN regexp_replace(rest, ' NULLS NOT DISTINCT$', '');
END
$$;

-- The valid indexes of a method with the same columns and rows as "index".
CREATE FUNCTION @extschema@.killidx_internal_equivalents(index regclass, method text)
RETURNS SETOF regclass
LANGUAGE sql STABLE STRICT
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT other.indexrelid::regclass
    FROM pg_index this
    JOIN pg_index other USING (indrelid, indkey)
    JOIN pg_class c ON c.oid = other.indexrelid
    JOIN pg_am am ON am.oid = c.relam
    WHERE this.indexrelid = index AND am.amname = method AND other.indisvalid
      AND pg_get_expr(other.indpred, indrelid) IS NOT DISTINCT FROM
          pg_get_expr(this.indpred, indrelid)
      AND @extschema@.killidx_internal_columns(other.indexrelid::regclass) =
          @extschema@.killidx_internal_columns(index)
$$;

-- An index and, if it is partitioned, all the indexes below it.
CREATE FUNCTION @extschema@.killidx_internal_tree(index regclass)
RETURNS TABLE (member regclass, depth integer)
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT index, 0 UNION SELECT relid, level FROM pg_partition_tree(index)
$$;

-- Why an index cannot give way to one of the other method; null if it can.
CREATE FUNCTION @extschema@.killidx_internal_obstacle(index regclass) RETURNS text
LANGUAGE sql STABLE STRICT
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH tree AS (SELECT member FROM @extschema@.killidx_internal_tree(index))
    SELECT coalesce(
        (SELECT format('it is a partition of index %s', inhparent::regclass)
         FROM pg_inherits WHERE inhrelid = index),
        (SELECT min(pg_describe_object(tableoid, oid, 0)) || ' needs it'
         FROM pg_constraint WHERE conindid IN (TABLE tree)),
        (SELECT min(pg_describe_object(classid, objid, 0)) || ' needs it'
         FROM pg_depend
         WHERE refclassid = 'pg_class'::regclass AND refobjid IN (TABLE tree)
           AND deptype = 'n'),
        -- ON CONFLICT fails beside a unique killidx before 18, and can never
        -- name a killidx operator class.
        (SELECT 'ON CONFLICT may need it'
         FROM pg_index JOIN pg_opclass c ON c.oid = ANY (indclass)
         JOIN pg_am am ON am.oid = c.opcmethod
         WHERE indexrelid = index AND indisunique AND am.amname = 'btree'
           AND (current_setting('server_version_num')::integer < 180000
                OR NOT c.opcdefault)
         LIMIT 1))
$$;

-- A free name, unquoted, for the copy of an index.  A shortened name takes in
-- the OID, since the names of a table's partitions often differ only at the end.
CREATE FUNCTION @extschema@.killidx_internal_new_name(index regclass, method text)
RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_bytes CONSTANT integer := current_setting('max_identifier_length');
    suffix text := '_' || method;
    attempt integer := 0;
    stem text;
    schema oid;
BEGIN
    SELECT relname, relnamespace INTO stem, schema FROM pg_class WHERE oid = index;
    WHILE octet_length(stem || suffix) > max_bytes
          OR EXISTS (SELECT FROM pg_class
                     WHERE relnamespace = schema AND relname = stem || suffix)
    LOOP
        attempt := attempt + 1;
        suffix := format('_%s_%s%s', index::oid, method, nullif(attempt, 1));
        WHILE octet_length(stem || suffix) > max_bytes LOOP
            stem := left(stem, -1);
        END LOOP;
    END LOOP;
    RETURN stem || suffix;
END
$$;

-- The statement that builds a copy of an index.  A partitioned index cannot
-- be built concurrently, but adopts the copies made on its partitions before.
CREATE FUNCTION @extschema@.killidx_internal_create_command(
    index regclass, method text, new_name text, keep_unique boolean)
RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(' ',
        'CREATE', CASE WHEN keep_unique AND i.indisunique THEN 'UNIQUE' END,
        'INDEX', CASE WHEN c.relkind = 'i' THEN 'CONCURRENTLY' END,
        quote_ident(new_name), 'ON', i.indrelid::regclass, 'USING', method,
        @extschema@.killidx_internal_columns(index),
        CASE WHEN keep_unique AND i.indnullsnotdistinct
             THEN 'NULLS NOT DISTINCT' END,
        (SELECT 'WITH (' || string_agg(format('%s = %L', option_name,
                                              option_value), ', ') || ')'
         FROM pg_options_to_table(c.reloptions)
         WHERE option_name IN ('fillfactor', 'deduplicate_items')),
        (SELECT 'TABLESPACE ' || quote_ident(s.spcname)
         FROM pg_tablespace s, pg_database d
         WHERE d.datname = current_database()
           AND (s.oid = c.reltablespace
                OR c.reltablespace = 0 AND s.oid = d.dattablespace
                   AND c.relkind = 'i'
                   AND current_setting('default_tablespace') <> '')),
        'WHERE ' || pg_get_expr(i.indpred, i.indrelid))
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indexrelid = index
$$;

-- The statements that copy an index and its partitions to another method and
-- then, if "replace" is true, put the copies in their places.
CREATE FUNCTION @extschema@.killidx_internal_copy_commands(
    index regclass, method text, replace boolean)
RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH part AS (
        SELECT t.member, t.depth, c.relname, c.relkind, new_name,
               format('%s.%I', c.relnamespace::regnamespace, new_name) AS copy,
               i.indrelid::regclass AS tbl, i.indclass, i.indkey,
               i.indisclustered, i.indisreplident
        FROM @extschema@.killidx_internal_tree(index) t
        JOIN pg_class c ON c.oid = t.member
        JOIN pg_index i ON i.indexrelid = t.member,
             @extschema@.killidx_internal_new_name(t.member, method) new_name
        WHERE replace OR NOT EXISTS (
            SELECT FROM @extschema@.killidx_internal_equivalents(t.member, method))
    ), target AS (
        -- A parent's target spreads to its partitions, which then reset theirs.
        SELECT part.*, attnum, coalesce(attstattarget, -1) AS target,
               max(attstattarget) OVER (PARTITION BY attnum) >= 0 AS is_set
        FROM part JOIN pg_attribute ON attrelid = member
        WHERE indkey[attnum - 1] = 0
    ), step (phase, rank, member, command) AS (
        SELECT DISTINCT 1, 0, index,
               format('SELECT %s.killidx_sync_opclasses()',
                      extnamespace::regnamespace)
        FROM part JOIN pg_opclass old ON old.oid = ANY (indclass), pg_extension
        WHERE extname = 'killidx' AND method = 'killidx' AND NOT EXISTS (
            SELECT FROM pg_opclass new JOIN pg_am am ON am.oid = new.opcmethod
            WHERE am.amname = method AND new.opcname = old.opcname
              AND new.opcintype = old.opcintype)
        UNION ALL
        SELECT 2, -depth, member, @extschema@.killidx_internal_create_command(
                                      member, method, new_name, replace)
        FROM part
        UNION ALL
        SELECT 3, depth, member,
               format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
                      copy, attnum, target)
        FROM target WHERE is_set
        UNION ALL
        -- The statistics on an expression go with the index that has it.
        SELECT DISTINCT 4, 0, member, format('ANALYZE %s', tbl)
        FROM target WHERE relkind = 'i'
        UNION ALL
        SELECT 5, depth, member, command
        FROM part, unnest(ARRAY[
            'COMMENT ON INDEX ' || copy || ' IS '
                || quote_literal(obj_description(member, 'pg_class')),
            CASE WHEN indisclustered THEN
                format('ALTER TABLE %s CLUSTER ON %I', tbl, new_name) END,
            CASE WHEN indisreplident THEN
                format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I',
                       tbl, new_name) END]
            || ARRAY(SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I',
                                   copy, e.extname)
                     FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                     WHERE classid = 'pg_class'::regclass AND objid = member
                       AND deptype = 'x')) command
        WHERE replace AND command IS NOT NULL
        UNION ALL
        SELECT 6, 0, member,
               concat_ws(' ', 'DROP INDEX',
                         CASE WHEN relkind = 'i' THEN 'CONCURRENTLY' END, member)
        FROM part WHERE replace AND depth = 0
        UNION ALL
        SELECT 7, depth, member,
               format('ALTER INDEX %s RENAME TO %I', copy, relname)
        FROM part WHERE replace
    )
    SELECT ARRAY(SELECT command FROM step ORDER BY phase, rank, member, command)
$$;

CREATE FUNCTION @extschema@.killidx_switch_commands(index regclass, method text)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    this record;
    obstacle text;
BEGIN
    IF method NOT IN ('btree', 'killidx') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot switch an index to method "%s"', method),
            HINT = 'The method must be "killidx" or "btree".';
    END IF;

    SELECT c.relkind, c.relnamespace, am.amname, i.indisunique, i.indisclustered
    INTO this
    FROM pg_index i
    JOIN pg_class c ON c.oid = i.indexrelid
    JOIN pg_am am ON am.oid = c.relam
    WHERE i.indexrelid = index AND am.amname IN ('btree', 'killidx');
    IF NOT FOUND THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a btree or killidx index', index);
    ELSIF this.amname = method THEN
        RETURN '{}';
    ELSIF this.relnamespace::regnamespace::text ~ '^pg_(catalog$|toast)' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot switch system index %s', index);
    END IF;

    -- Reading a constant of a user's type can run a domain's CHECK as the reader.
    IF EXISTS (SELECT FROM pg_class c JOIN pg_depend ON classid = c.tableoid AND objid = c.oid
               WHERE c.oid = index AND pg_get_userbyid(relowner) <> current_user
                 AND refclassid = 'pg_type'::regclass AND refobjid >= 16384) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('only its owner can safely switch index %s', index),
            HINT = 'Run ALTER EXTENSION killidx UPDATE first, or switch it as the owner.';
    END IF;

    obstacle := @extschema@.killidx_internal_obstacle(index);
    IF method = 'killidx' THEN
        -- A btree that must stay gets a killidx beside it.
        RETURN @extschema@.killidx_internal_copy_commands(index, method,
                                                          obstacle IS NULL);
    ELSIF obstacle IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot switch index %s because %s', index, obstacle),
            HINT = 'Switch the parent index, or drop what needs this one '
                   'and create it again afterwards.';
    ELSIF NOT this.indisunique AND NOT this.indisclustered AND EXISTS (
        SELECT FROM @extschema@.killidx_internal_equivalents(index, method) btree
        WHERE @extschema@.killidx_internal_obstacle(btree) IS NOT NULL)
    THEN
        -- The way back from a killidx beside a btree.
        RETURN ARRAY[concat_ws(' ', 'DROP INDEX',
            CASE WHEN this.relkind = 'i' THEN 'CONCURRENTLY' END, index)];
    END IF;
    RETURN @extschema@.killidx_internal_copy_commands(index, method, true);
END
$$;
COMMENT ON FUNCTION @extschema@.killidx_switch_commands(regclass, text) IS
    'statements that change an index to killidx or to btree while its table stays in use';

CREATE VIEW @extschema@.killidx_candidates AS
WITH measured AS (
    SELECT i.indexrelid AS leaf, i.indrelid::regclass AS tbl,
           t.n_live_tup AS live, t.n_dead_tup AS dead,
           -- A HOT update leaves no dead entry.
           t.n_tup_del + t.n_tup_upd - t.n_tup_hot_upd AS churn,
           s.idx_tup_read AS read, s.idx_tup_fetch AS fetched,
           -- An entry has 12 bytes of overhead; take 32 for an unknown width.
           (SELECT 12 + sum(coalesce(nullif(greatest(a.attlen, 0), 0),
                                     w.avg_width, 32))
            FROM pg_attribute a
            LEFT JOIN pg_stats w ON w.schemaname = t.schemaname
                AND w.tablename = t.relname AND w.attname = a.attname
                AND NOT w.inherited
            WHERE a.attrelid = i.indexrelid) AS entry_bytes
    FROM pg_index i
    JOIN pg_class c ON c.oid = i.indexrelid
    JOIN pg_am am ON am.oid = c.relam
    JOIN pg_stat_user_tables t ON t.relid = i.indrelid
    JOIN pg_stat_user_indexes s ON s.indexrelid = i.indexrelid
    WHERE am.amname = 'btree' AND c.relkind = 'i' AND c.relpersistence <> 't'
      AND i.indisvalid
), judged AS MATERIALIZED (
    SELECT leaf, tbl, churn, concat_ws('; ',
        CASE WHEN least(dead, churn) >= greatest(1000, live / 4) THEN
            format('the table holds %s dead rows beside %s live ones', dead, live)
        END,
        CASE WHEN churn >= greatest(10000, 5 * live) THEN
            format('%s rows were deleted or replaced in a table of %s', churn, live)
        END,
        -- Bitmap and index-only scans also read without fetching, so this
        -- counts only where much has changed.
        CASE WHEN churn >= live / 2 AND read >= greatest(10000, 2 * fetched) THEN
            format('scans read %s entries to fetch %s rows', read, fetched)
        END,
        CASE WHEN churn >= live
              AND bytes >= greatest(1024 * 1024, 4 * live * entry_bytes) THEN
            format('the index takes %s for %s live rows', pg_size_pretty(bytes), live)
        END) AS reason
    FROM measured, pg_relation_size(leaf) bytes
    WHERE churn >= 1000
), listed AS MATERIALIZED (
    -- A partitioned index is switched whole, for its busiest partition's sake.
    SELECT DISTINCT ON (root) root,
           CASE WHEN root = leaf THEN reason
                ELSE format('in partition %s, %s', tbl, reason) END AS reason
    FROM judged, coalesce(pg_partition_root(leaf), leaf::regclass) root
    WHERE reason <> '' AND NOT EXISTS (
        SELECT FROM @extschema@.killidx_internal_equivalents(leaf::regclass,
                                                             'killidx'))
    ORDER BY root, churn DESC, leaf
)
SELECT root AS index, i.indrelid::regclass AS table_name,
       concat_ws('; ', reason, 'the btree stays, since '
                 || @extschema@.killidx_internal_obstacle(root)) AS reason,
       @extschema@.killidx_switch_commands(root, 'killidx') AS commands
FROM listed JOIN pg_index i ON i.indexrelid = root;
COMMENT ON VIEW @extschema@.killidx_candidates IS
    'btree indexes that would gain from killidx, judged by the server''s statistics';
GRANT SELECT ON @extschema@.killidx_candidates TO PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;
