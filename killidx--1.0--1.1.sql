\echo Use "ALTER EXTENSION killidx UPDATE TO '1.1'" to load this file. \quit

-- A new installation runs killidx--1.0.sql and then this script.
--
-- Users may have views and grants on our objects, so nothing public is dropped:
-- functions are replaced or overloaded, and a view gains columns at its end.
-- Objects named killidx_internal_* are no part of the interface.
--
-- Another role may be able to create objects in the extension's schema.  So this
-- script and every function in it keep that schema off their search_path, and
-- pass our functions exactly the types that they declare.  A procedure that is
-- named in the switch commands takes names as text, because no other overload
-- is a better match for a quoted literal.
--
-- Entry points turn JIT off: compiling their queries can take minutes.

SET LOCAL search_path = pg_catalog, pg_temp;

--
-- Operator classes
--
-- Each btree family and class is mirrored under its own name and in its own
-- schema, so that "text_pattern_ops" resolves wherever it would for btree.
-- Objects with an OID below 16384 are the server's own.

-- The schema for the mirror of a btree family or class.  pg_dump passes over
-- ordinary objects in pg_catalog, so theirs go into the extension's schema.
CREATE FUNCTION @extschema@.killidx_internal_mirror_schema(original oid, schema oid)
RETURNS regnamespace
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN original >= 16384 AND schema = 'pg_catalog'::regnamespace
                THEN extnamespace ELSE schema END
    FROM pg_extension WHERE extname = 'killidx'
$$;

-- Makes a new mirror a member of killidx if its original is the server's, and
-- of no extension otherwise.  pg_dump then restores it after both extensions,
-- and dropping one of them does not take the other with it.  Whatever is created
-- while an extension's script runs starts out as a member of that extension.
CREATE PROCEDURE @extschema@.killidx_internal_set_membership(
    kind text, schema regnamespace, mirror name, original oid)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    object CONSTANT text := format('%s %s.%I USING killidx', kind, schema, mirror);
    extension CONSTANT name := (
        SELECT extname
        FROM pg_get_object_address(kind, parse_ident(
                 format('killidx.%s.%I', schema, mirror)), '{}')
        JOIN pg_depend USING (classid, objid)
        JOIN pg_extension e ON e.oid = refobjid
        WHERE deptype = 'e');
BEGIN
    IF extension IS NOT NULL THEN
        EXECUTE format('ALTER EXTENSION %I DROP %s', extension, object);
    END IF;
    IF original < 16384 THEN
        EXECUTE format('ALTER EXTENSION killidx ADD %s', object);
    END IF;
END
$$;

-- The killidx family that mirrors a btree family, or null.  The btree family may
-- have moved to another schema since, in which case they still share operators.
CREATE FUNCTION @extschema@.killidx_internal_mirror(family oid) RETURNS oid
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT mirror.oid
    FROM pg_opfamily original
    JOIN pg_opfamily mirror USING (opfname)
    JOIN pg_am am ON am.oid = mirror.opfmethod,
         @extschema@.killidx_internal_mirror_schema(family, original.opfnamespace) schema
    WHERE original.oid = family AND am.amname = 'killidx'
      AND (mirror.opfnamespace = schema OR EXISTS (
               SELECT FROM pg_amop ours
               JOIN pg_amop theirs USING (amopopr, amopstrategy)
               WHERE ours.amopfamily = mirror.oid AND theirs.amopfamily = family))
    ORDER BY mirror.opfnamespace = schema DESC
    LIMIT 1
$$;

-- What a btree family has and its mirror lacks: a row for each class, with the
-- missing members for its type, and a row with a null class for all the other
-- members.  "members" is in the syntax of CREATE OPERATOR CLASS.
CREATE FUNCTION @extschema@.killidx_internal_unmirrored(family oid, mirror oid)
RETURNS TABLE (class oid, members text)
LANGUAGE sql STABLE STRICT ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
    WITH missing_class AS (
        SELECT oid, opcintype,
               row_number() OVER (PARTITION BY opcintype
                                  ORDER BY opcdefault DESC, oid) = 1 AS owns_members
        FROM pg_opclass c
        WHERE opcfamily = family AND NOT EXISTS (
            SELECT FROM pg_opclass ours JOIN pg_am am ON am.oid = ours.opcmethod
            WHERE am.amname = 'killidx' AND ours.opcintype = c.opcintype
              AND (ours.opcfamily = mirror AND ours.opcname = c.opcname
                   OR ours.opcdefault AND c.opcdefault))
    ), member (oid, owner, lefttype, righttype, slot, object) AS (
        SELECT oid, amopfamily, amoplefttype, amoprighttype,
               format('OPERATOR %s', amopstrategy), amopopr::regoperator::text
        FROM pg_amop WHERE amopfamily IN (family, mirror)
        UNION ALL
        SELECT oid, amprocfamily, amproclefttype, amprocrighttype,
               format('FUNCTION 1 (%s, %s)', amproclefttype::regtype,
                      amprocrighttype::regtype),
               amproc::regprocedure::text
        FROM pg_amproc WHERE amprocfamily IN (family, mirror) AND amprocnum = 1
    ), missing_member AS (
        SELECT * FROM member
        WHERE owner = family AND (lefttype, righttype, slot) NOT IN (
            SELECT lefttype, righttype, slot FROM member WHERE owner = mirror)
    )
    SELECT c.oid, string_agg(m.slot || ' ' || m.object, ', ' ORDER BY m.oid)
    FROM missing_class c
    FULL JOIN missing_member m ON c.owns_members
        AND m.lefttype = c.opcintype AND m.righttype = c.opcintype
    GROUP BY c.oid
$$;

-- Creates or completes the mirror of a btree family.  Returns how many classes
-- it created.
CREATE FUNCTION @extschema@.killidx_internal_sync_family(family oid) RETURNS integer
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mirror oid := @extschema@.killidx_internal_mirror(family);
    mirror_name text;
    schema regnamespace;
    item record;
    created integer := 0;
BEGIN
    IF mirror IS NULL THEN
        SELECT * INTO item FROM pg_opfamily WHERE oid = family;
        schema := @extschema@.killidx_internal_mirror_schema(family, item.opfnamespace);
        EXECUTE format('CREATE OPERATOR FAMILY %s.%I USING killidx', schema, item.opfname);
        CALL @extschema@.killidx_internal_set_membership(
            'operator family'::text, schema, item.opfname, family);
        mirror := @extschema@.killidx_internal_mirror(family);
    END IF;
    SELECT format('%s.%I', opfnamespace::regnamespace, opfname) INTO mirror_name
    FROM pg_opfamily WHERE oid = mirror;

    FOR item IN
        SELECT * FROM @extschema@.killidx_internal_unmirrored(family, mirror)
        LEFT JOIN pg_opclass c ON c.oid = class
        ORDER BY class
    LOOP
        IF item.class IS NULL THEN
            EXECUTE format('ALTER OPERATOR FAMILY %s USING killidx ADD %s',
                           mirror_name, item.members);
            CONTINUE;
        END IF;

        -- The grammar wants at least one entry; this STORAGE is ignored.
        schema := @extschema@.killidx_internal_mirror_schema(item.class, item.opcnamespace);
        EXECUTE format('CREATE OPERATOR CLASS %s.%I %s FOR TYPE %s '
                       'USING killidx FAMILY %s AS %s',
                       schema, item.opcname, CASE WHEN item.opcdefault THEN 'DEFAULT' END,
                       item.opcintype::regtype, mirror_name,
                       coalesce(item.members, 'STORAGE ' || item.opcintype::regtype));
        CALL @extschema@.killidx_internal_set_membership(
            'operator class'::text, schema, item.opcname, item.class);
        created := created + 1;
    END LOOP;
    RETURN created;
END
$$;

CREATE OR REPLACE FUNCTION @extschema@.killidx_sync_opclasses() RETURNS integer
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT sum(@extschema@.killidx_internal_sync_family(family))::integer
    FROM unnest(ARRAY(
        SELECT f.oid FROM pg_opfamily f JOIN pg_am am ON am.oid = opfmethod
        WHERE amname = 'btree' AND opfnamespace::regnamespace::text !~ '^pg_temp_'
        ORDER BY f.oid)) family
$$;

--
-- Inspection and cleaning
--

-- It checks privileges itself, as killidx_stats does.
CREATE FUNCTION @extschema@.killidx_format(index regclass) RETURNS integer
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.killidx_format(regclass) IS
    'the version of the page format that a killidx index has';

-- Null unless the library is preloaded.
CREATE FUNCTION @extschema@.killidx_internal_vacuums(index oid) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL SAFE;

CREATE OR REPLACE VIEW @extschema@.killidx_activity AS
SELECT i.indexrelid::regclass AS index, i.indrelid::regclass AS table_name,
       counters.*, @extschema@.killidx_internal_vacuums(i.indexrelid) AS vacuums
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am am ON am.oid = c.relam,
     @extschema@.killidx_internal_activity(i.indexrelid) counters
WHERE am.amname = 'killidx' AND c.relkind = 'i' AND c.relpersistence <> 't';

--
-- Facts about indexes
--
-- These read only the catalogs and lock no table, except where they say so.

DROP FUNCTION @extschema@.killidx_internal_copy_commands(regclass, text, boolean);
DROP FUNCTION @extschema@.killidx_internal_create_command(regclass, text, text, boolean);
DROP FUNCTION @extschema@.killidx_internal_new_name(regclass, text);
DROP FUNCTION @extschema@.killidx_internal_columns(regclass);
DROP FUNCTION @extschema@.killidx_internal_tree(regclass);

CREATE FUNCTION @extschema@.killidx_internal_table(index regclass) RETURNS regclass
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT indrelid FROM pg_index WHERE indexrelid = index
$$;

CREATE FUNCTION @extschema@.killidx_internal_method(index regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT amname FROM pg_class c JOIN pg_am am ON am.oid = relam WHERE c.oid = index
$$;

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

-- What two indexes must share to do the same job, leaving out the method,
-- uniqueness, and all of the expressions but the functions that they call.
CREATE FUNCTION @extschema@.killidx_internal_shape(index regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ROW(indrelid, indkey, indnkeyatts, indcollation, indoption, indpred IS NULL,
               ARRAY(SELECT ROW(opcintype, CASE WHEN NOT opcdefault THEN opcname END)
                     FROM unnest(indclass) WITH ORDINALITY key (oid, position)
                     JOIN pg_opclass USING (oid) ORDER BY position),
               ARRAY(SELECT DISTINCT refobjid FROM pg_depend
                     WHERE classid = 'pg_class'::regclass AND objid = index
                       AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
                     ORDER BY refobjid))::text
    FROM pg_index WHERE indexrelid = index
$$;

-- An index's expressions and predicate, in a form that its copy shares.  Parsing
-- a printed expression can flatten its ANDs and move an array's cast to the
-- elements, so parentheses and such casts are left out.  Printing an expression
-- locks the table.
CREATE FUNCTION @extschema@.killidx_internal_expressions(index regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_replace(ROW(pg_get_expr(indexprs, indrelid, true),
                              pg_get_expr(indpred, indrelid, true))::text,
                          E'::(text|bpchar)(\\[\\])?', '', 'g')
    FROM pg_index WHERE indexrelid = index
$$;

-- Those expressions without any cast, parenthesis or space.  This tells fewer
-- indexes apart, but also holds for a copy in which casts to other types have moved.
CREATE FUNCTION @extschema@.killidx_internal_outline(index regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_replace(concat(pg_get_expr(indexprs, indrelid, true), ';',
                                 pg_get_expr(indpred, indrelid, true)),
                          '::([a-z0-9_. ]|"[^"]*"|[(][0-9,]+[)])+([[][]])?|[() ]', '', 'g')
    FROM pg_index WHERE indexrelid = index
$$;

-- The valid indexes of a method that have the shape of "index".
CREATE FUNCTION @extschema@.killidx_internal_lookalikes(index regclass, method text)
RETURNS SETOF regclass
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT other
    FROM unnest(ARRAY(SELECT other.indexrelid::regclass
                      FROM pg_index this JOIN pg_index other USING (indrelid, indkey)
                      WHERE this.indexrelid = index AND other.indisvalid)) other
    WHERE @extschema@.killidx_internal_method(other) = method
      AND @extschema@.killidx_internal_shape(other) =
          @extschema@.killidx_internal_shape(index)
$$;

-- Those of them that also have its expressions.  This may lock the table.
CREATE OR REPLACE FUNCTION @extschema@.killidx_internal_equivalents(
    index regclass, method text)
RETURNS SETOF regclass
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT other FROM @extschema@.killidx_internal_lookalikes(index, method) other
    WHERE @extschema@.killidx_internal_expressions(other) =
          @extschema@.killidx_internal_expressions(index)
$$;

-- Why an index cannot give way to one of the other method; null if it can.
CREATE OR REPLACE FUNCTION @extschema@.killidx_internal_obstacle(index regclass)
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

-- TimescaleDB can neither build nor drop a hypertable's index concurrently.
-- Its catalog is read only if it really belongs to that extension.
CREATE FUNCTION @extschema@.killidx_internal_is_hypertable(tbl regclass) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM pg_extension e
    JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
    JOIN pg_class c ON c.tableoid = classid AND c.oid = objid
    WHERE extname = 'timescaledb' AND relname = 'hypertable'
      AND relnamespace = to_regnamespace('_timescaledb_catalog');
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM _timescaledb_catalog.hypertable, pg_class c
                   JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE c.oid = tbl AND schema_name = nspname AND table_name = relname);
END
$$;

--
-- The names that a switch uses
--
-- The copy of "jobs_ready" is built as "jobs_ready_killidx" or "jobs_ready_btree",
-- and the old index is renamed "jobs_ready_switched_out" until it is dropped.
-- These names are the only record of an unfinished switch.

-- The index's name with a suffix, in several variants, and the relation that has
-- each.  A shortened name takes in a hash of the whole, since the names of a
-- table's partitions often differ only at the end.
CREATE FUNCTION @extschema@.killidx_internal_names(index regclass, suffix text)
RETURNS TABLE (variant integer, name name, holder regclass)
LANGUAGE sql STABLE STRICT ROWS 20 SET search_path = pg_catalog, pg_temp AS $$
    SELECT variant, new_name,
           (SELECT oid FROM pg_class
            WHERE relname = new_name AND relnamespace = this.relnamespace)
    FROM pg_class this, generate_series(0, 19) variant,
         concat('_', suffix, nullif(variant, 0)) tail,
         concat('_', to_hex(hashtext(relname)), tail) long_tail,
         -- The cast to "name" cuts at a character, and leaves room for the tail.
         substr((long_tail || relname)::name, length(long_tail) + 1) stem,
         CAST(CASE WHEN (relname || tail)::name = relname || tail THEN relname || tail
                   ELSE stem || long_tail END AS name) new_name
    WHERE this.oid = index
$$;

CREATE FUNCTION @extschema@.killidx_internal_free_name(index regclass, suffix text)
RETURNS name
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT name FROM @extschema@.killidx_internal_names(index, suffix)
    ORDER BY holder IS NOT NULL, variant LIMIT 1
$$;

-- A name in the schema of "index", qualified and quoted.
CREATE FUNCTION @extschema@.killidx_internal_qualify(index regclass, name name)
RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', relnamespace::regnamespace, name) FROM pg_class WHERE oid = index
$$;

-- What earlier switches of an index have left behind and nobody needs: copies
-- whose build failed, and the index that it replaced.
CREATE FUNCTION @extschema@.killidx_internal_leftovers(index regclass)
RETURNS SETOF regclass
LANGUAGE sql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT holder
    FROM @extschema@.killidx_internal_tree(index)
    JOIN pg_index this ON this.indexrelid = member,
         unnest(ARRAY['btree', 'killidx', 'switched_out']) suffix,
         @extschema@.killidx_internal_names(member, suffix)
    JOIN pg_index other ON other.indexrelid = holder
    JOIN pg_class c ON c.oid = holder
    WHERE CASE WHEN suffix = 'switched_out' THEN this.indisvalid
               ELSE NOT other.indisvalid END
      AND NOT c.relispartition
      AND @extschema@.killidx_internal_shape(holder) =
          @extschema@.killidx_internal_shape(member)
$$;

CREATE FUNCTION @extschema@.killidx_internal_is_leftover(index regclass) RETURNS boolean
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT index IN (
        SELECT @extschema@.killidx_internal_leftovers(other.indexrelid::regclass)
        FROM pg_index this JOIN pg_index other USING (indrelid, indkey)
        WHERE this.indexrelid = index AND other.indexrelid <> index)
$$;

-- A finished copy that a switch can use instead of building one, or null.  For
-- a partition, any will do, since the server would attach it whatever its name.
CREATE FUNCTION @extschema@.killidx_internal_existing_copy(
    index regclass, method text, keep_unique boolean, any_name boolean)
RETURNS regclass
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT copy
    FROM @extschema@.killidx_internal_equivalents(index, method) copy
    JOIN pg_index other ON other.indexrelid = copy
    JOIN pg_class c ON c.oid = copy
    JOIN pg_index this ON this.indexrelid = index
    WHERE other.indisunique = (keep_unique AND this.indisunique)
      AND other.indnullsnotdistinct = (keep_unique AND this.indnullsnotdistinct)
      AND NOT c.relispartition AND copy <> index
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = copy)
      AND (any_name OR copy IN (
               SELECT holder FROM @extschema@.killidx_internal_names(index, method)))
    ORDER BY copy LIMIT 1
$$;

--
-- The steps of a switch
--
-- Each procedure is one transaction, and checks that the steps before it have
-- succeeded, because psql's \gexec goes on after an error.  None relies on a
-- setting made by an earlier command, because a pool may give each command
-- another connection.  Their own lock_timeout covers the locks that LOCK TABLE
-- cannot take: on indexes, materialized views and foreign partitions.

-- Locks a table and its partitions against VACUUM and DDL.  Neither this lock
-- nor the wait for it holds up a reader or writer.  The wait outlasts
-- deadlock_timeout, after which the server cancels an autovacuum in our way.
CREATE PROCEDURE @extschema@.killidx_internal_reserve(tbl regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
DECLARE
    part regclass;
BEGIN
    PERFORM set_config('lock_timeout', (setting::integer + 5000)::text, true)
    FROM pg_settings WHERE name = 'deadlock_timeout';
    FOR part IN SELECT member FROM @extschema@.killidx_internal_tree(tbl)
                WHERE kind IN ('r', 'p') ORDER BY depth, member
    LOOP
        EXECUTE format('LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', part);
    END LOOP;
END
$$;

-- Takes a stronger lock on a table and its partitions.  Others queue behind a
-- waiting request, so an attempt gets half a second for all the tables together,
-- and is followed by as long a pause.
CREATE PROCEDURE @extschema@.killidx_internal_lock(tbl regclass, mode text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
DECLARE
    patience CONSTANT interval := '500 ms';
    deadline timestamptz;
    part regclass;
BEGIN
    CALL @extschema@.killidx_internal_reserve(tbl);
    FOR attempt IN 1..3 LOOP
        IF attempt > 1 THEN
            PERFORM pg_sleep_for(patience);
        END IF;
        deadline := clock_timestamp() + patience;
        BEGIN
            FOR part IN SELECT member FROM @extschema@.killidx_internal_tree(tbl)
                        WHERE kind IN ('r', 'p') ORDER BY depth, member
            LOOP
                PERFORM set_config('lock_timeout', greatest(1, ceil(
                    1000 * extract(epoch FROM deadline - clock_timestamp())))::text, true);
                EXECUTE format('LOCK ONLY %s IN %s MODE', part, mode);
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            -- Leaving the block has released the locks that this attempt got.
        END;
    END LOOP;
    RAISE lock_not_available USING
        MESSAGE = format('could not lock table %s in %s mode', part, mode),
        DETAIL = 'Another transaction is using it, and waiting longer would hold up others.',
        HINT = 'Ask killidx_switch_commands again when that transaction has ended.';
END
$$;

-- Runs a plain CREATE INDEX, without queueing for its lock for long.
CREATE PROCEDURE @extschema@.killidx_internal_build_blocking(tbl text, statement text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '100ms' AS $$
BEGIN
    CALL @extschema@.killidx_internal_lock(tbl::regclass, 'SHARE'::text);
    EXECUTE statement;
END
$$;

-- Runs the CREATE INDEX for a partitioned table, which attaches the indexes in
-- the array "parts".  It would build a missing one with writers locked out, so
-- every partition must have one.
CREATE PROCEDURE @extschema@.killidx_internal_build_parent(
    tbl text, statement text, parts text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    bare regclass;
BEGIN
    CALL @extschema@.killidx_internal_reserve(tbl::regclass);
    SELECT member INTO bare FROM @extschema@.killidx_internal_tree(tbl::regclass)
    WHERE depth = 1 AND kind <> 'f' AND member NOT IN (
        SELECT indrelid FROM unnest(parts::text[]) part
        JOIN pg_index ON indexrelid = to_regclass(part)
        JOIN pg_class c ON c.oid = indexrelid
        WHERE indisvalid AND NOT relispartition)
    ORDER BY member;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s has no valid copy of the index', bare),
            HINT = 'Ask killidx_switch_commands again.';
    END IF;
    CALL @extschema@.killidx_internal_build_blocking(tbl, statement);
END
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
    GROUP BY @extschema@.killidx_internal_table(member)
    HAVING bool_or(is_old)
$$;

-- Gives a copy the statistics targets of the index's expressions.  A parent's
-- target spreads to its partitions, so they come after it.
CREATE PROCEDURE @extschema@.killidx_internal_copy_targets(index text, copy text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
                      new, attnum, coalesce(attstattarget, -1))
        FROM @extschema@.killidx_internal_pairs(index::regclass, copy::regclass)
        JOIN pg_index ON indexrelid = old
        JOIN pg_attribute ON attrelid = old
        WHERE new IS NOT NULL AND indkey[attnum - 1] = 0
        ORDER BY depth
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;

-- The age of the oldest transaction that some other session of this database,
-- or any new snapshot, counts as running.  Autovacuum has no user.
CREATE FUNCTION @extschema@.killidx_internal_oldest_xmin_age() RETURNS integer
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pg_stat_clear_snapshot();
    SELECT greatest(age(pg_snapshot_xmin(pg_current_snapshot())::xid),
                    max(age(backend_xmin)))
    FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND usesysid IS NOT NULL;
$$;

-- Whether every transaction can use a copy; if not, it says why.  A plain build
-- that meets the old versions of HOT updates sets indcheckxmin.  The planner then
-- passes over the index until its pg_index row is older than the snapshot's xmin.
-- Short transactions get two seconds to end.
CREATE FUNCTION @extschema@.killidx_internal_is_usable(index text, copy text)
RETURNS boolean
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    row_age integer;
BEGIN
    SELECT min(row.age) INTO row_age FROM (
        -- Moving either flag to the copy would make its row new again.
        SELECT CASE WHEN o.indisclustered OR o.indisreplident THEN 1 ELSE age(n.xmin) END
        FROM @extschema@.killidx_internal_pairs(index::regclass, copy::regclass)
        JOIN pg_index o ON o.indexrelid = old
        JOIN pg_index n ON n.indexrelid = new
        WHERE n.indcheckxmin
        UNION ALL
        -- A hypertable's chunks inherit from it, and got their indexes together.
        SELECT age(chunk.xmin)
        FROM pg_index n
        JOIN pg_inherits ON inhparent = n.indrelid
        JOIN pg_index chunk ON chunk.indrelid = inhrelid
        WHERE n.indexrelid = copy::regclass AND chunk.indcheckxmin AND chunk.xmin = n.xmin
    ) row (age);

    FOR attempt IN 1..20 LOOP
        IF row_age IS NULL OR row_age > @extschema@.killidx_internal_oldest_xmin_age() THEN
            RETURN true;
        END IF;
        PERFORM pg_sleep(0.1);
    END LOOP;
    RAISE WARNING 'index % stays, because not every transaction can use % yet', index, copy
        USING ERRCODE = 'object_not_in_prerequisite_state',
        DETAIL = 'The table has HOT updates whose old versions a transaction can still '
                 'see, so the new index has indcheckxmin set.  While a transaction that '
                 'wrote before the build is open, no query can use it.',
        HINT = 'Ask killidx_switch_commands again when the transactions that are older '
               'than the new index have ended.';
    RETURN false;
END
$$;

-- Raises an error unless "copy", which may be null, can take the place of "index".
CREATE PROCEDURE @extschema@.killidx_internal_check_copy(index regclass, copy regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    problem text := @extschema@.killidx_internal_obstacle(index);
BEGIN
    IF problem IS NULL THEN
        SELECT format('there is no valid copy of %s', old) INTO problem
        FROM @extschema@.killidx_internal_pairs(index, copy)
        JOIN pg_index o ON o.indexrelid = old
        LEFT JOIN pg_index n ON n.indexrelid = new
        WHERE (n.indisvalid AND n.indisunique = o.indisunique
               AND n.indnullsnotdistinct = o.indnullsnotdistinct
               AND @extschema@.killidx_internal_shape(new) =
                   @extschema@.killidx_internal_shape(old)
               AND @extschema@.killidx_internal_outline(new) =
                   @extschema@.killidx_internal_outline(old)) IS NOT TRUE
        ORDER BY depth, old;
    END IF;
    IF problem IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('index %s was not replaced because %s', index, problem),
            HINT = 'Mend the cause of any earlier error, and ask '
                   'killidx_switch_commands again.';
    END IF;
END
$$;

-- The statements that give "new" the name of "old" and all else that CREATE INDEX
-- does not say.
CREATE FUNCTION @extschema@.killidx_internal_handover(
    old regclass, new regclass, old_name name)
RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I', new, extname)
                 FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                 WHERE classid = 'pg_class'::regclass AND objid = old AND deptype = 'x')
        || array_remove(ARRAY[
               format('COMMENT ON INDEX %s IS %L', new, obj_description(old, 'pg_class')),
               format('ALTER INDEX %s RENAME TO %I', old, old_name),
               format('ALTER INDEX %s RENAME TO %I', new, relname),
               CASE WHEN indisclustered THEN
                   format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname)
               END,
               CASE WHEN indisreplident THEN
                   format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I',
                          indrelid::regclass, relname)
               END], NULL)
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indexrelid = old
$$;

-- Puts a copy in the place of an index, which is renamed "old_name".  The command
-- that drops the old index knows it only by that name, and so does nothing unless
-- this one has succeeded.
CREATE PROCEDURE @extschema@.killidx_internal_swap(index text, copy text, old_name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    tbl CONSTANT regclass := @extschema@.killidx_internal_table(index::regclass);
    commands text[];
    command text;
BEGIN
    CALL @extschema@.killidx_internal_reserve(tbl);
    CALL @extschema@.killidx_internal_check_copy(index::regclass, to_regclass(copy));
    IF NOT @extschema@.killidx_internal_is_usable(index, copy) THEN
        RETURN;
    END IF;
    CALL @extschema@.killidx_internal_copy_targets(index, copy);

    commands := ARRAY(
        SELECT unnest(@extschema@.killidx_internal_handover(old, new,
            CASE WHEN depth = 0 THEN old_name::name
                 ELSE @extschema@.killidx_internal_free_name(old, 'switched_out'::text) END))
        FROM @extschema@.killidx_internal_pairs(index::regclass, copy::regclass));

    -- Only a replica identity and DEPENDS ON EXTENSION need an exclusive lock.
    PERFORM FROM @extschema@.killidx_internal_tree(index::regclass)
    JOIN pg_index ON indexrelid = member
    WHERE indisreplident OR member IN (
        SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'x');
    IF FOUND THEN
        CALL @extschema@.killidx_internal_lock(tbl, 'ACCESS EXCLUSIVE'::text);
    END IF;
    FOREACH command IN ARRAY commands LOOP
        EXECUTE command;
    END LOOP;
END
$$;

-- A plain DROP INDEX IF EXISTS, without queueing for its lock for long.  In an
-- incident the table is likely to stay in use, so "insist" is then false.
CREATE PROCEDURE @extschema@.killidx_internal_drop(index text, insist boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    tbl CONSTANT regclass := @extschema@.killidx_internal_table(to_regclass(index));
BEGIN
    IF tbl IS NOT NULL THEN
        CALL @extschema@.killidx_internal_lock(tbl, 'ACCESS EXCLUSIVE'::text);
        EXECUTE format('DROP INDEX %s', index::regclass);
    END IF;
EXCEPTION WHEN lock_not_available THEN
    IF insist THEN
        RAISE;
    END IF;
    RAISE WARNING 'index % was not dropped, because another transaction is using %',
        index, tbl USING ERRCODE = 'lock_not_available',
        HINT = 'Ask killidx_switch_commands again when that transaction has ended.';
END
$$;

--
-- The commands of a switch
--
-- Printing an index's definition locks its table in ACCESS SHARE mode.

-- An index's definition, with names qualified as needed under another search path.
-- This body is parsed when it is created, so the path cannot affect it.
CREATE FUNCTION @extschema@.killidx_internal_print(
    index regclass, path text, OUT definition text, OUT predicate text)
LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT set_config('search_path', path, true);
    SELECT pg_get_indexdef(index), ' WHERE ' || pg_get_expr(indpred, indrelid)
    FROM pg_index WHERE indexrelid = index;
END;

-- An index's key and INCLUDE columns and its WHERE clause, as CREATE INDEX takes
-- them.  A concurrent build is parsed under its caller's search_path, where an
-- overload could outmatch a built-in function or operator.  If printing with the
-- schemas of such overloads on the path qualifies more names, that text is used.
CREATE FUNCTION @extschema@.killidx_internal_definition(
    index regclass, OUT columns text, OUT predicate text)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    identifier CONSTANT text := '(?:(?:"[^"]*")+|[^" .]+)';
    head CONSTANT text := format(
        '^CREATE (?:UNIQUE )?INDEX %1$s ON (?:ONLY )?%1$s[.]%1$s USING %1$s ',
        identifier);
    overloaded CONSTANT text := (
        SELECT string_agg(schema::regnamespace::text, ', ') FROM (
            SELECT other.pronamespace FROM pg_proc other JOIN pg_proc own USING (proname)
            WHERE other.oid >= 16384 AND own.oid < 16384
            UNION
            SELECT other.oprnamespace FROM pg_operator other JOIN pg_operator own USING (oprname)
            WHERE other.oid >= 16384 AND own.oid < 16384) overload (schema));
BEGIN
    -- Reading a constant of a user's type can run a domain's CHECK as the reader.
    IF EXISTS (SELECT FROM pg_class c JOIN pg_depend ON classid = c.tableoid AND objid = c.oid
               WHERE c.oid = index AND pg_get_userbyid(relowner) <> current_user
                 AND refclassid = 'pg_type'::regclass AND refobjid >= 16384) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('only its owner can safely switch index %s', index),
            HINT = 'Run ALTER EXTENSION killidx UPDATE first, or switch it as the owner.';
    END IF;

    SELECT regexp_replace(p.definition, head, ''), p.predicate INTO columns, predicate
    FROM unnest(ARRAY['pg_catalog', 'pg_catalog, ' || overloaded]) path,
         @extschema@.killidx_internal_print(index, path || ', pg_temp') p
    WHERE path IS NOT NULL
    ORDER BY regexp_count(p.definition, 'pg_catalog[.]') DESC, length(path);

    columns := left(columns, length(columns) - coalesce(length(predicate), 0));
    columns := regexp_replace(columns, ' WITH [(][^()"]*[)]$', '');
    columns := regexp_replace(columns, ' NULLS NOT DISTINCT$', '');
END
$$;

-- The CREATE INDEX statement for a copy of an index.
CREATE FUNCTION @extschema@.killidx_internal_create_statement(
    index regclass, method text, new_name name, keep_unique boolean, concurrent boolean)
RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(' ',
        'CREATE', CASE WHEN keep_unique AND i.indisunique THEN 'UNIQUE' END,
        'INDEX', CASE WHEN concurrent THEN 'CONCURRENTLY' END,
        quote_ident(new_name), 'ON', i.indrelid::regclass, 'USING', method, columns,
        CASE WHEN keep_unique AND i.indnullsnotdistinct THEN 'NULLS NOT DISTINCT' END,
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
        ltrim(predicate))
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid,
         @extschema@.killidx_internal_definition(index)
    WHERE i.indexrelid = index
$$;

-- A call of one of our routines, with its arguments as quoted literals.
CREATE FUNCTION @extschema@.killidx_internal_invocation(routine text, arguments text[])
RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%s(%s)', extnamespace::regnamespace, routine,
                  array_to_string(ARRAY(SELECT quote_literal(unnest(arguments))), ', '))
    FROM pg_extension WHERE extname = 'killidx'
$$;

-- The command that drops an index like "model", if one called "index" exists by
-- then.  A partitioned index cannot be dropped concurrently.
CREATE FUNCTION @extschema@.killidx_internal_drop_command(
    index text, model regclass, blocking boolean)
RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN relkind = 'i' AND NOT blocking
                THEN 'DROP INDEX CONCURRENTLY IF EXISTS ' || index
                ELSE format('CALL %s.killidx_internal_drop(%L, insist => %s)',
                            extnamespace::regnamespace, index, (NOT blocking)::text) END
    FROM pg_class c, pg_extension WHERE c.oid = model AND extname = 'killidx'
$$;

-- The name of an index's copy, and the commands that are still needed to build
-- it.  A partitioned index is built from the bottom up.
CREATE FUNCTION @extschema@.killidx_internal_build_commands(
    index regclass, method text, keep_unique boolean, blocking boolean, is_part boolean,
    OUT copy text, OUT commands text[])
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tbl CONSTANT text := @extschema@.killidx_internal_table(index);
    is_parent CONSTANT boolean := (SELECT relkind = 'I' FROM pg_class WHERE oid = index);
    new_name CONSTANT name := @extschema@.killidx_internal_free_name(index, method);
    statement text;
    part record;
    parts text[] := '{}';
BEGIN
    commands := '{}';
    copy := @extschema@.killidx_internal_existing_copy(index, method, keep_unique, is_part);
    IF copy IS NOT NULL THEN
        RETURN;
    END IF;

    FOR part IN
        SELECT built.*
        FROM pg_inherits, @extschema@.killidx_internal_build_commands(
                 inhrelid::regclass, method, keep_unique, blocking, true) built
        WHERE inhparent = index ORDER BY inhrelid
    LOOP
        parts := parts || part.copy;
        commands := commands || part.commands;
    END LOOP;

    copy := @extschema@.killidx_internal_qualify(index, new_name);
    statement := @extschema@.killidx_internal_create_statement(
        index, method, new_name, keep_unique, NOT (is_parent OR blocking));
    commands := commands || CASE
        WHEN is_parent THEN 'CALL ' || @extschema@.killidx_internal_invocation(
            'killidx_internal_build_parent'::text, ARRAY[tbl, statement, parts::text])
        WHEN blocking THEN 'CALL ' || @extschema@.killidx_internal_invocation(
            'killidx_internal_build_blocking'::text, ARRAY[tbl, statement])
        ELSE statement END;
END
$$;

-- The command that creates the operator classes for a killidx copy, if any lack.
CREATE FUNCTION @extschema@.killidx_internal_sync_commands(index regclass) RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT 'SELECT ' || @extschema@.killidx_internal_invocation(
                                'killidx_sync_opclasses'::text, '{}'::text[])
        FROM pg_index JOIN pg_opclass old ON old.oid = ANY (indclass)
        WHERE indexrelid = index AND NOT EXISTS (
            SELECT FROM pg_opclass new JOIN pg_am am ON am.oid = new.opcmethod
            WHERE am.amname = 'killidx' AND new.opcname = old.opcname
              AND new.opcintype = old.opcintype)
        LIMIT 1)
$$;

-- The statistics on an expression go with the index that has it, so a copy needs
-- its own.
CREATE FUNCTION @extschema@.killidx_internal_analyze_commands(index regclass, copy text)
RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT 'CALL ' || @extschema@.killidx_internal_invocation(
                              'killidx_internal_copy_targets'::text, ARRAY[index::text, copy])
        FROM @extschema@.killidx_internal_tree(index) JOIN pg_attribute ON attrelid = member
        WHERE attstattarget >= 0 LIMIT 1
    ) || ARRAY(
        SELECT format('ANALYZE %s', indrelid::regclass)
        FROM @extschema@.killidx_internal_tree(index) JOIN pg_index ON indexrelid = member
        WHERE kind = 'i' AND indexprs IS NOT NULL ORDER BY member)
$$;

-- The commands that copy an index to a method and then, if "replace" is true, put
-- the copy in its place.
CREATE FUNCTION @extschema@.killidx_internal_copy_commands(
    index regclass, method text, replace boolean, blocking boolean)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_name CONSTANT name :=
        @extschema@.killidx_internal_free_name(index, 'switched_out'::text);
    copy text;
    commands text[];
BEGIN
    SELECT built.* INTO copy, commands
    FROM @extschema@.killidx_internal_build_commands(index, method, replace, blocking,
                                                     false) built;
    IF method = 'killidx' THEN
        commands := @extschema@.killidx_internal_sync_commands(index) || commands;
    END IF;
    commands := commands || @extschema@.killidx_internal_analyze_commands(index, copy);

    IF replace THEN
        commands := commands || ARRAY[
            'CALL ' || @extschema@.killidx_internal_invocation(
                'killidx_internal_swap'::text, ARRAY[index::text, copy, old_name::text]),
            @extschema@.killidx_internal_drop_command(
                @extschema@.killidx_internal_qualify(index, old_name), index, blocking)];
    ELSIF blocking THEN
        commands := commands || ('SELECT ' || @extschema@.killidx_internal_invocation(
            'killidx_internal_is_usable'::text, ARRAY[index::text, copy]));
    END IF;
    RETURN commands;
END
$$;

-- The commands that bring an index to a method, apart from dropping leftovers.
CREATE FUNCTION @extschema@.killidx_internal_change_commands(
    index regclass, method text, blocking boolean)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    this CONSTANT pg_index := (SELECT i FROM pg_index i WHERE indexrelid = index);
    obstacle CONSTANT text := @extschema@.killidx_internal_obstacle(index);
BEGIN
    IF @extschema@.killidx_internal_method(index) = method THEN
        -- An invalid index is replaced like any other.
        IF this.indisvalid OR obstacle IS NOT NULL THEN
            RETURN '{}';
        END IF;
    ELSIF method = 'killidx' THEN
        -- A btree that must stay gets a killidx beside it.
        IF obstacle IS NOT NULL AND EXISTS (
            SELECT FROM @extschema@.killidx_internal_equivalents(index, method))
        THEN
            RETURN '{}';
        END IF;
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
        RETURN ARRAY[@extschema@.killidx_internal_drop_command(index::text, index, blocking)];
    END IF;
    RETURN @extschema@.killidx_internal_copy_commands(index, method, obstacle IS NULL,
                                                      blocking);
END
$$;

-- All the commands.  Leftovers cost space and writes, so they go first, unless the
-- caller is in a hurry.
CREATE FUNCTION @extschema@.killidx_internal_commands(
    index regclass, method text, blocking boolean)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    drops text[];
    changes text[];
BEGIN
    blocking := blocking OR @extschema@.killidx_internal_is_hypertable(
                                @extschema@.killidx_internal_table(index));
    IF @extschema@.killidx_internal_is_leftover(index) THEN
        RETURN ARRAY[@extschema@.killidx_internal_drop_command(index::text, index, blocking)];
    END IF;
    drops := ARRAY(
        SELECT @extschema@.killidx_internal_drop_command(leftover::text, leftover, blocking)
        FROM @extschema@.killidx_internal_leftovers(index) leftover ORDER BY leftover);
    changes := @extschema@.killidx_internal_change_commands(index, method, blocking);
    RETURN CASE WHEN blocking THEN changes || drops ELSE drops || changes END;
END
$$;

CREATE FUNCTION @extschema@.killidx_switch_commands(
    index regclass, method text, blocking boolean)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    tbl CONSTANT regclass := @extschema@.killidx_internal_table(index);
    old_method CONSTANT text := @extschema@.killidx_internal_method(index);
    commands text[];
BEGIN
    IF method NOT IN ('btree', 'killidx') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot switch an index to method "%s"', method),
            HINT = 'The method must be "killidx" or "btree".';
    ELSIF tbl IS NULL OR old_method NOT IN ('btree', 'killidx') THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a btree or killidx index', index);
    ELSIF old_method <> method AND EXISTS (
        SELECT FROM pg_class
        WHERE oid = index AND relnamespace::regnamespace::text ~ '^pg_(catalog$|toast)')
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot switch system index %s', index);
    END IF;

    commands := @extschema@.killidx_internal_commands(index, method, blocking);
    IF commands <> '{}' AND (blocking OR @extschema@.killidx_internal_is_hypertable(tbl)) THEN
        RAISE NOTICE 'these commands block writes to % while they build an index', tbl
            USING DETAIL = 'A build holds a SHARE lock, which lets reads go on.  Dropping '
                           'an index takes an ACCESS EXCLUSIVE lock for a moment.';
    END IF;
    RETURN commands;
END
$$;
COMMENT ON FUNCTION @extschema@.killidx_switch_commands(regclass, text, boolean) IS
    'statements that change an index to killidx or to btree; if blocking, they hold up writers instead of waiting for old transactions';

CREATE OR REPLACE FUNCTION @extschema@.killidx_switch_commands(index regclass, method text)
RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@.killidx_switch_commands(index, method, false)
$$;

--
-- The advisor
--

-- The statistics of each btree that has been scanned, and of its table.
CREATE VIEW @extschema@.killidx_internal_counters AS
SELECT i.indexrelid::regclass AS leaf, i.indrelid::regclass AS tbl,
       s.idx_scan::numeric AS scans, s.idx_tup_read AS returned, s.idx_tup_fetch AS fetched,
       -- The rows that bitmap scans fetch are counted for the table, not the index.
       pg_stat_get_tuples_fetched(i.indrelid) AS bitmap_rows,
       pg_stat_get_blocks_fetched(i.indexrelid) AS index_visits,
       pg_stat_get_blocks_fetched(i.indrelid) AS heap_visits,
       c.relpages AS index_pages, greatest(c.reltuples, 0)::numeric AS live,
       t.n_dead_tup AS dead, t.n_tup_ins AS inserts, t.n_tup_upd + t.n_tup_del AS changes,
       -- A HOT update neither adds an entry nor leaves a dead one.
       t.n_tup_ins + t.n_tup_upd - t.n_tup_hot_upd AS additions,
       greatest(t.n_tup_del + t.n_tup_upd - t.n_tup_hot_upd, t.n_dead_tup) AS churn,
       t.vacuum_count + t.autovacuum_count AS vacuums
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am am ON am.oid = c.relam
JOIN pg_class heap ON heap.oid = i.indrelid
JOIN pg_am heap_am ON heap_am.oid = heap.relam
JOIN pg_stat_user_tables t ON t.relid = i.indrelid
JOIN pg_stat_user_indexes s ON s.indexrelid = i.indexrelid
WHERE am.amname = 'btree' AND heap_am.amname = 'heap' AND c.relkind = 'i'
  AND c.relpersistence <> 't' AND i.indisvalid AND s.idx_scan > 0;

-- How many entries the scans of each btree have read, and how many of those were
-- dead.  The server does not count them, so they are estimated in two parts: those
-- that were returned and led to no row, and those that were already marked dead
-- and cost only the index pages that hold them.
CREATE VIEW @extschema@.killidx_internal_reads AS
SELECT leaf, tbl, scans, churn, returned + unexplained AS entries,
       greatest(0, least(returned - fetched - bitmap_rows, scans * churn, not_index_only))
       + least(unexplained, scans * greatest(dead, churn / (1 + vacuums))) AS wasted
FROM @extschema@.killidx_internal_counters,
LATERAL (SELECT
    -- Each change visits a heap page, and so does each insert outside a bulk load.
    heap_visits - changes - CASE WHEN heap_visits >= changes + inserts THEN inserts ELSE 0 END
) heap (read_visits),
LATERAL (SELECT
    -- An index-only scan also returns entries that lead to no fetch, but no more
    -- than the index has.  Short of that, an entry may have been dead only if there
    -- was a heap visit for it, and a page holds fewer than 300 rows.  Where most
    -- scans fetch nothing, only the dead rows that are still there are believed.
    greatest(returned - scans * live,
             least(300 * read_visits, CASE WHEN 2 * fetched < scans THEN scans * dead END)),
    -- The visits of index pages beyond those for descents, for the entries returned
    -- and for VACUUM, at 100 entries each.
    100 * greatest(0, index_visits - 6 * (scans + additions) - returned / 20
                      - 4 * (1 + vacuums) * index_pages)
) bounds (not_index_only, unexplained);

-- Whether a killidx does the work of a btree already, and no switch of "root" is
-- half done.  If the table is locked, any killidx of the same shape counts.
CREATE FUNCTION @extschema@.killidx_internal_is_served(leaf regclass, root regclass)
RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '1ms' AS $$
DECLARE
    method CONSTANT text := 'killidx';
BEGIN
    RETURN EXISTS (SELECT FROM @extschema@.killidx_internal_equivalents(leaf, method))
       AND NOT @extschema@.killidx_internal_is_leftover(root)
       AND (@extschema@.killidx_internal_obstacle(root) IS NOT NULL OR NOT EXISTS (
                SELECT FROM @extschema@.killidx_internal_names(leaf, method)
                WHERE holder IS NOT NULL));
EXCEPTION WHEN lock_not_available THEN
    RETURN EXISTS (SELECT FROM @extschema@.killidx_internal_lookalikes(leaf, method));
END
$$;

-- The commands that switch an index to killidx, or null if its table is locked.
CREATE FUNCTION @extschema@.killidx_internal_advice(index regclass) RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '1ms' AS $$
BEGIN
    RETURN @extschema@.killidx_internal_commands(index, 'killidx'::text, false);
EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN
    RETURN NULL;
END
$$;

CREATE OR REPLACE VIEW @extschema@.killidx_candidates AS
WITH harmed AS MATERIALIZED (
    -- A lookup by key meets a dead version or two, which killidx would not save.
    SELECT *, coalesce(pg_partition_root(leaf), leaf) AS root
    FROM @extschema@.killidx_internal_reads
    WHERE wasted >= greatest(10 * scans, entries / 3)
), summed AS MATERIALIZED (
    -- A partitioned index is switched whole, and described by its worst partition.
    SELECT DISTINCT ON (root) root, leaf, tbl, scans, wasted,
           sum(wasted) OVER whole AS all_wasted, sum(churn) OVER whole AS all_churn
    FROM harmed
    WHERE NOT @extschema@.killidx_internal_is_served(leaf, root)
    WINDOW whole AS (PARTITION BY root)
    ORDER BY root, wasted DESC, leaf
), listed AS MATERIALIZED (
    -- A killidx beside a btree makes each change dearer, and must earn that.
    SELECT summed.*, obstacle, @extschema@.killidx_internal_advice(root) AS commands
    FROM summed, @extschema@.killidx_internal_obstacle(root) obstacle
    WHERE all_wasted >= 10000 AND (obstacle IS NULL OR all_wasted >= 10 * all_churn)
)
SELECT root AS index, @extschema@.killidx_internal_table(root) AS table_name,
       concat_ws('; ',
           concat(CASE WHEN root <> leaf THEN format('in partition %s, ', tbl) END,
                  format('each scan reads about %s dead entries', round(wasted / scans))),
           'the btree stays, since ' || obstacle,
           CASE WHEN commands IS NULL THEN 'there are no commands while the table is locked'
           END) AS reason,
       commands, all_wasted::bigint AS wasted_reads
FROM listed
ORDER BY all_wasted DESC, root;
COMMENT ON VIEW @extschema@.killidx_candidates IS
    'btree indexes whose scans read many dead entries, the worst first';
