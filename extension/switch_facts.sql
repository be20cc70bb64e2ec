
--
-- The switch, part 1: facts about indexes
--
-- These read only the catalogs, and lock no table.

-- A table or index and all its partitions.  pg_partition_tree would lock them.
CREATE FUNCTION @extschema@.killidx_internal_tree(root regclass)
RETURNS TABLE (member regclass, depth integer, kind "char")
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE tree (member, depth, kind) AS (
        SELECT oid, 0, relkind FROM pg_class WHERE oid = root
        UNION ALL
        SELECT oid, depth + 1, relkind
        FROM tree JOIN pg_inherits ON inhparent = member JOIN pg_class ON oid = inhrelid
        WHERE relispartition AND NOT inhdetachpending
    )
    TABLE tree
$$;

-- Whether two indexes have the same table, columns, order and predicate.
CREATE FUNCTION @extschema@.killidx_internal_same(index oid, other oid) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT;

-- The other indexes of a method, valid or not, that have the definition of "index".
CREATE FUNCTION @extschema@.killidx_internal_twins(index regclass, method text)
RETURNS SETOF pg_index
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT other.*
    FROM pg_index this
    JOIN pg_index other USING (indrelid)
    JOIN pg_class c ON c.oid = other.indexrelid
    JOIN pg_am am ON am.oid = c.relam
    WHERE this.indexrelid = index AND other.indexrelid <> index AND am.amname = method
      AND @extschema@.killidx_internal_same(this.indexrelid, other.indexrelid)
$$;

-- Why an index cannot give way to one of the other method; null if it can.
CREATE FUNCTION @extschema@.killidx_internal_obstacle(index regclass)
RETURNS text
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

-- The copy of "jobs_ready" is built as "jobs_ready_killidx" or "jobs_ready_btree",
-- and the old index is renamed "jobs_ready_switched_out" until it is dropped.
-- These names are the only record of an unfinished switch.
--
-- This returns the variants of such a name, the free ones first, and the relation
-- that has each.  A shortened name takes in a hash of the whole, since the names
-- of a table's partitions often differ only at the end.
CREATE FUNCTION @extschema@.killidx_internal_names(index regclass, suffix text)
RETURNS TABLE (name name, holder regclass)
LANGUAGE sql STABLE STRICT ROWS 20 SET search_path = pg_catalog, pg_temp AS $$
    SELECT new_name, holder
    FROM pg_class this, generate_series(0, 19) variant,
         concat('_', suffix, nullif(variant, 0)) tail,
         concat('_', to_hex(hashtext(relname)), tail) long_tail,
         -- The cast to "name" cuts at a character, and leaves room for the tail.
         substr((long_tail || relname)::name, length(long_tail) + 1) stem,
         CAST(CASE WHEN (relname || tail)::name = relname || tail THEN relname || tail
                   ELSE stem || long_tail END AS name) new_name,
         CAST((SELECT oid FROM pg_class
               WHERE relname = new_name AND relnamespace = this.relnamespace) AS regclass) holder
    WHERE this.oid = index
    ORDER BY holder IS NOT NULL, variant
$$;

-- The index whose switch has left this one behind, or null if it is no leftover.
-- A leftover is a copy whose build failed, or the index that was replaced.
CREATE FUNCTION @extschema@.killidx_internal_left_by(leftover regclass) RETURNS regclass
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT other.indexrelid
    FROM pg_class c
    JOIN pg_index this ON this.indexrelid = c.oid
    JOIN pg_index other USING (indrelid, indkey),
         substring(c.relname, '_(btree|killidx|switched_out)[0-9]*$') suffix,
         @extschema@.killidx_internal_names(other.indexrelid::regclass, suffix)
    WHERE c.oid = leftover AND holder = leftover AND NOT c.relispartition
      AND CASE WHEN suffix <> 'switched_out' THEN NOT this.indisvalid
               ELSE other.indisvalid
                    AND @extschema@.killidx_internal_same(this.indexrelid, other.indexrelid) END
    LIMIT 1
$$;

-- The copies of an index that a switch could use instead of building one, if they
-- are valid.  For a partition any name will do, since the server ignores names
-- when it attaches indexes to a new parent.
CREATE FUNCTION @extschema@.killidx_internal_copies(
    index regclass, method text, keep_unique boolean, any_name boolean)
RETURNS TABLE (copy regclass, is_valid boolean)
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid, twin.indisvalid
    FROM @extschema@.killidx_internal_twins(index, method) twin
    JOIN pg_class c ON c.oid = twin.indexrelid
    JOIN pg_index this ON this.indexrelid = index
    WHERE twin.indisunique = (keep_unique AND this.indisunique)
      AND twin.indnullsnotdistinct = (keep_unique AND this.indnullsnotdistinct)
      AND NOT c.relispartition
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = c.oid)
      AND (any_name OR c.oid IN (
               SELECT holder FROM @extschema@.killidx_internal_names(index, method)))
$$;

-- Each index in the tree of "index", with the one on the same table in that of
-- "copy", if there is one.
CREATE FUNCTION @extschema@.killidx_internal_pairs(index regclass, copy regclass)
RETURNS TABLE (old regclass, new regclass, depth integer)
LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    -- Grouping takes linear time, whatever the planner guesses about the trees.
    SELECT min(member) FILTER (WHERE is_old), min(member) FILTER (WHERE NOT is_old), min(depth)
    FROM (VALUES (index, true), (copy, false)) side (root, is_old),
         @extschema@.killidx_internal_tree(root)
    GROUP BY (SELECT indrelid FROM pg_index WHERE indexrelid = member)
    HAVING bool_or(is_old)
$$;
