
--
-- The switch, part 3: its commands
--
-- Of all that a table's owner has written, only names appear in a command.  Each
-- is quoted in a way that no setting affects.  Line breaks are escaped too, so
-- that a program which runs the commands line by line runs no part of a name.

CREATE FUNCTION @extschema@.killidx_internal_identifier(schema oid, name name) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(
               CASE WHEN part !~ E'[\n\r]' THEN quote_ident(part)
                    ELSE 'U&' || replace(replace(replace(quote_ident(part), E'\\', E'\\\\'),
                                                 E'\n', E'\\000A'), E'\r', E'\\000D') END,
               '.' ORDER BY position)
    FROM pg_namespace, unnest(ARRAY[nspname, name]) WITH ORDINALITY parts (part, position)
    WHERE oid = schema
$$;

-- A call of one of our routines.  "names" become literals, and "flags" follow them.
CREATE FUNCTION @extschema@.killidx_internal_call(routine name, names text[], flags text)
RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s(%s)', @extschema@.killidx_internal_identifier(extnamespace, routine),
        array_to_string(ARRAY(
            SELECT CASE WHEN name !~ E'[\n\r]' THEN quote_literal(name)
                        ELSE 'E' || replace(replace(ltrim(quote_literal(name), 'E'),
                                                    E'\n', E'\\n'), E'\r', E'\\r') END
            FROM unnest(names) name) || nullif(flags, ''), ', '))
    FROM pg_extension WHERE extname = 'killidx'
$$;

-- The command that drops an index, if it has the name "known_as" by then, or its
-- present one if that is null.  A partitioned index cannot be dropped concurrently.
CREATE FUNCTION @extschema@.killidx_internal_drop_command(
    index regclass, known_as name, blocking boolean)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN relkind = 'i' AND NOT blocking
                THEN 'DROP INDEX CONCURRENTLY IF EXISTS '
                     || @extschema@.killidx_internal_identifier(relnamespace, name)
                ELSE 'CALL ' || @extschema@.killidx_internal_call(
                         'killidx_internal_drop'::name,
                         ARRAY[format('%s.%I', relnamespace::regnamespace, name)],
                         'insist => ' || (NOT blocking)::text) END
    FROM pg_class, coalesce(known_as, relname) name WHERE oid = index
$$;

-- The commands that are still needed to build a copy of an index.  A partitioned
-- index is built from the bottom up.
CREATE FUNCTION @extschema@.killidx_internal_build_commands(
    index regclass, method text, keep_unique boolean, blocking boolean)
RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE missing (member, depth) AS (
        SELECT index, 0
        UNION ALL
        SELECT inhrelid::regclass, depth + 1 FROM missing JOIN pg_inherits ON inhparent = member
        WHERE NOT EXISTS (
            SELECT FROM @extschema@.killidx_internal_copies(inhrelid::regclass, method,
                                                            keep_unique, true)
            WHERE is_valid)
    )
    SELECT ARRAY(
        SELECT 'CALL ' || @extschema@.killidx_internal_call(
            CASE WHEN concurrent THEN 'killidx_internal_copy'
                 ELSE 'killidx_internal_build' END::name,
            ARRAY[format('%s.%I', relnamespace::regnamespace, relname),
                  (SELECT name::text COLLATE "default"
                   FROM @extschema@.killidx_internal_names(member, method) LIMIT 1),
                  method],
            concat('keep_unique => ', keep_unique::text,
                   CASE WHEN concurrent THEN ', concurrent => true' END))
        FROM missing JOIN pg_class ON oid = member,
             LATERAL (SELECT relkind = 'i' AND NOT blocking) form (concurrent)
        ORDER BY depth DESC, member)
$$;

-- The commands that copy an index to a method and then, if "replace" is true, put
-- the copy in its place.
CREATE FUNCTION @extschema@.killidx_internal_copy_commands(
    index regclass, method text, replace boolean, blocking boolean)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_name CONSTANT name := (
        SELECT name FROM @extschema@.killidx_internal_names(index, 'switched_out'::text) LIMIT 1);
    copy_name name;
    both_names text[];
    commands text[];
BEGIN
    commands := ARRAY(
        SELECT 'SELECT ' || @extschema@.killidx_internal_call(
                                'killidx_sync_opclasses'::name, '{}'::text[], ''::text)
        FROM pg_index JOIN pg_opclass old ON old.oid = ANY (indclass)
        WHERE indexrelid = index AND method = 'killidx' AND NOT EXISTS (
            SELECT FROM pg_opclass new JOIN pg_am am ON am.oid = new.opcmethod
            WHERE am.amname = method AND new.opcintype = old.opcintype
              AND (new.opcname = old.opcname OR new.opcdefault AND old.opcdefault))
        LIMIT 1);

    SELECT relname INTO copy_name
    FROM @extschema@.killidx_internal_copies(index, method, replace, false)
    JOIN pg_class ON oid = copy WHERE is_valid ORDER BY copy;
    IF NOT FOUND THEN
        SELECT name INTO copy_name FROM @extschema@.killidx_internal_names(index, method);
        commands := commands
            || @extschema@.killidx_internal_build_commands(index, method, replace, blocking);
    END IF;
    SELECT ARRAY[format('%s.%I', relnamespace::regnamespace, relname),
                 format('%s.%I', relnamespace::regnamespace, copy_name)]
    INTO both_names FROM pg_class WHERE oid = index;

    -- The statistics on an expression go with the index that has it, so a copy
    -- needs its own.
    commands := commands || ARRAY(
        SELECT 'CALL ' || @extschema@.killidx_internal_call(
                              'killidx_internal_copy_targets'::name, both_names, ''::text)
        FROM @extschema@.killidx_internal_tree(index) JOIN pg_attribute ON attrelid = member
        WHERE attstattarget >= 0 LIMIT 1
    ) || ARRAY(
        SELECT 'ANALYZE ' || @extschema@.killidx_internal_identifier(relnamespace, relname)
        FROM @extschema@.killidx_internal_tree(index)
        JOIN pg_index ON indexrelid = member JOIN pg_class ON oid = indrelid
        WHERE kind = 'i' AND indexprs IS NOT NULL ORDER BY member);

    IF replace THEN
        RETURN commands || ARRAY[
            'CALL ' || @extschema@.killidx_internal_call(
                'killidx_internal_swap'::name, both_names || old_name::text, ''::text),
            @extschema@.killidx_internal_drop_command(index, old_name, blocking)];
    ELSIF blocking THEN
        RETURN commands || ('SELECT ' || @extschema@.killidx_internal_call(
            'killidx_internal_is_usable'::name, both_names, ''::text));
    END IF;
    RETURN commands;
END
$$;

-- All the commands that bring an index to a method, and whether they are blocking.
CREATE FUNCTION @extschema@.killidx_internal_commands(
    index regclass, method text, INOUT blocking boolean, OUT commands text[])
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    this CONSTANT pg_index := (SELECT i FROM pg_index i WHERE indexrelid = index);
    obstacle CONSTANT text := @extschema@.killidx_internal_obstacle(index);
    action text;
    drops text[];
BEGIN
    -- TimescaleDB can neither build nor drop a hypertable's index concurrently.
    -- Its catalog is read only if it really belongs to that extension.
    PERFORM FROM pg_extension e
    JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
    JOIN pg_class c ON c.tableoid = classid AND c.oid = objid
    WHERE extname = 'timescaledb' AND relname = 'hypertable'
      AND relnamespace = to_regnamespace('_timescaledb_catalog');
    IF FOUND THEN
        blocking := blocking OR EXISTS (
            SELECT FROM _timescaledb_catalog.hypertable, pg_class c
            JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = this.indrelid AND schema_name = nspname AND table_name = relname);
    END IF;

    IF @extschema@.killidx_internal_left_by(index) IS NOT NULL THEN
        action := 'drop';
    ELSIF method = (SELECT amname FROM pg_class c JOIN pg_am am ON am.oid = relam
                    WHERE c.oid = index) THEN
        -- An invalid index is replaced like any other.
        action := CASE WHEN NOT this.indisvalid AND obstacle IS NULL THEN 'copy' END;
    ELSIF method = 'killidx' THEN
        -- A btree that must stay gets a killidx beside it, once.
        PERFORM FROM @extschema@.killidx_internal_twins(index, method) WHERE indisvalid;
        action := CASE WHEN obstacle IS NULL OR NOT FOUND THEN 'copy' END;
    ELSIF obstacle IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot switch index %s because %s', index, obstacle),
            HINT = 'Switch the parent index, or drop what needs this one '
                   'and create it again afterwards.';
    ELSE
        -- The way back from a killidx beside such a btree is to drop it.
        PERFORM FROM @extschema@.killidx_internal_twins(index, method)
        WHERE indisvalid AND NOT this.indisunique AND NOT this.indisclustered
          AND @extschema@.killidx_internal_obstacle(indexrelid::regclass) IS NOT NULL;
        action := CASE WHEN FOUND THEN 'drop' ELSE 'copy' END;
    END IF;
    commands := CASE action
        WHEN 'drop' THEN ARRAY[@extschema@.killidx_internal_drop_command(index, NULL::name, blocking)]
        WHEN 'copy' THEN @extschema@.killidx_internal_copy_commands(index, method, obstacle IS NULL,
                                                                    blocking)
        ELSE '{}' END;

    -- Leftovers cost space and writes, so they go first, unless the caller is in a
    -- hurry.  With a foreign partition, an invalid copy is in the way of the build.
    drops := ARRAY(
        SELECT @extschema@.killidx_internal_drop_command(other, NULL::name, blocking)
        FROM @extschema@.killidx_internal_tree(index)
        JOIN pg_index i ON i.indexrelid = member,
             unnest(ARRAY(SELECT indexrelid::regclass FROM pg_index
                          WHERE indrelid = i.indrelid AND indexrelid <> member)) other
        WHERE @extschema@.killidx_internal_left_by(other) = member ORDER BY other);
    PERFORM FROM @extschema@.killidx_internal_tree(this.indrelid::regclass) WHERE kind = 'f';
    commands := CASE WHEN blocking AND NOT FOUND THEN commands || drops
                     ELSE drops || commands END;
END
$$;

CREATE OR REPLACE FUNCTION @extschema@.killidx_switch_commands(
    index regclass, method text, blocking boolean)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    this record;
    switch record;
BEGIN
    IF method NOT IN ('btree', 'killidx') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot switch an index to method "%s"', method),
            HINT = 'The method must be "killidx" or "btree".';
    END IF;

    SELECT indrelid::regclass AS tbl, amname, relnamespace::regnamespace::text AS schema
    INTO this
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
    WHERE indexrelid = index AND amname IN ('btree', 'killidx');
    IF NOT FOUND THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a btree or killidx index', index);
    ELSIF this.amname <> method AND this.schema ~ '^"?pg_(catalog"?$|toast)' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot switch system index %s', index);
    END IF;

    switch := @extschema@.killidx_internal_commands(index, method, blocking);
    IF switch.blocking AND switch.commands <> '{}' THEN
        RAISE NOTICE 'these commands block writes to % while they build an index', this.tbl
            USING DETAIL = 'A build holds a SHARE lock, which lets reads go on.  Dropping '
                           'an index takes an ACCESS EXCLUSIVE lock for a moment.';
    END IF;
    RETURN switch.commands;
END
$$;
COMMENT ON FUNCTION @extschema@.killidx_switch_commands(regclass, text, boolean) IS
    'statements that change an index to killidx or to btree; if blocking, they hold up writers instead of waiting for old transactions';

CREATE OR REPLACE FUNCTION @extschema@.killidx_switch_commands(index regclass, method text)
RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@.killidx_switch_commands(index, method, false)
$$;
COMMENT ON FUNCTION @extschema@.killidx_switch_commands(regclass, text) IS
    'statements that change an index to killidx or to btree while its table stays in use';
