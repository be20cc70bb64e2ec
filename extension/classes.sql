
--
-- Operator classes
--
-- Each btree family and class is mirrored under its own name and in its own
-- schema, so that "text_pattern_ops" resolves wherever it would for btree.
-- Objects with an OID below 16384 are the server's own.

-- Creates the mirror of a btree family or class, and returns its qualified name.
-- pg_dump passes over ordinary objects in pg_catalog, so theirs go into the
-- extension's schema.
--
-- The mirror is a member of killidx if its original is the server's, and of no
-- extension otherwise.  pg_dump then restores it after both extensions, and
-- dropping one of them does not take the other with it.  Whatever is created
-- while an extension's script runs starts out as a member of that extension.
CREATE FUNCTION @extschema@.killidx_internal_create_mirror(
    kind text, original oid, schema oid, mirror name, definition text)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    qualified text;
    extension name;
BEGIN
    IF original >= 16384 AND schema = 'pg_catalog'::regnamespace THEN
        SELECT extnamespace INTO schema FROM pg_extension WHERE extname = 'killidx';
    END IF;
    qualified := format('%s.%I', schema::regnamespace, mirror);
    EXECUTE format('CREATE %s %s %s', kind, qualified, definition);

    SELECT extname INTO extension
    FROM pg_get_object_address(kind, parse_ident('killidx.' || qualified), '{}')
    JOIN pg_depend USING (classid, objid)
    JOIN pg_extension e ON e.oid = refobjid
    WHERE deptype = 'e';
    IF FOUND THEN
        EXECUTE format('ALTER EXTENSION %I DROP %s %s USING killidx', extension, kind, qualified);
    END IF;
    IF original < 16384 THEN
        EXECUTE format('ALTER EXTENSION killidx ADD %s %s USING killidx', kind, qualified);
    END IF;
    RETURN qualified;
END
$$;

-- What a btree family has and its mirror, which may be null, lacks: a row for each
-- class, with the missing members for its type, and a row with a null class for
-- all the other members.  "members" is in the syntax of CREATE OPERATOR CLASS.
CREATE FUNCTION @extschema@.killidx_internal_unmirrored(family oid, mirror oid, last_oid oid)
RETURNS TABLE (class oid, members text)
LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
    WITH missing_class AS (
        SELECT oid, opcintype,
               row_number() OVER (PARTITION BY opcintype
                                  ORDER BY opcdefault DESC, oid) = 1 AS owns_members
        FROM pg_opclass c
        WHERE opcfamily = family AND oid <= last_oid AND NOT EXISTS (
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
        WHERE owner = family AND oid <= last_oid AND (lefttype, righttype, slot) NOT IN (
            SELECT lefttype, righttype, slot FROM member WHERE owner = mirror)
    )
    SELECT c.oid, string_agg(m.slot || ' ' || m.object, ', ' ORDER BY m.oid)
    FROM missing_class c
    FULL JOIN missing_member m ON c.owns_members
        AND m.lefttype = c.opcintype AND m.righttype = c.opcintype
    GROUP BY c.oid
$$;

-- Mirrors the btree families, classes and members whose OIDs are at most last_oid.
-- Returns how many classes it created.
CREATE FUNCTION @extschema@.killidx_internal_sync(last_oid oid) RETURNS integer
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    btree CONSTANT oid := (SELECT oid FROM pg_am WHERE amname = 'btree');
    killidx CONSTANT oid := (SELECT oid FROM pg_am WHERE amname = 'killidx');
    home CONSTANT oid := (SELECT extnamespace FROM pg_extension WHERE extname = 'killidx');
    family pg_opfamily;
    mirror oid;
    mirror_name text;
    item record;
    created integer := 0;
BEGIN
    FOR family IN
        SELECT * FROM pg_opfamily
        WHERE opfmethod = btree AND oid <= last_oid
          AND opfnamespace::regnamespace::text !~ '^"?pg_temp_'
        ORDER BY oid
    LOOP
        -- The family may have moved to another schema since it was mirrored, in
        -- which case the two still share operators.
        SELECT f.oid, format('%s.%I', f.opfnamespace::regnamespace, f.opfname)
        INTO mirror, mirror_name
        FROM pg_opfamily f,
             LATERAL (SELECT f.opfnamespace = family.opfnamespace OR f.opfnamespace = home
                             AND family.opfnamespace = 'pg_catalog'::regnamespace) s (in_place)
        WHERE f.opfmethod = killidx AND f.opfname = family.opfname
          AND (in_place OR EXISTS (
                   SELECT FROM pg_amop ours JOIN pg_amop theirs USING (amopopr, amopstrategy)
                   WHERE ours.amopfamily = f.oid AND theirs.amopfamily = family.oid))
        ORDER BY in_place DESC, f.opfnamespace = family.opfnamespace DESC;
        IF NOT FOUND THEN
            mirror_name := @extschema@.killidx_internal_create_mirror(
                'operator family'::text, family.oid, family.opfnamespace, family.opfname,
                'USING killidx'::text);
        END IF;

        FOR item IN
            SELECT * FROM @extschema@.killidx_internal_unmirrored(family.oid, mirror, last_oid)
            LEFT JOIN pg_opclass c ON c.oid = class
            ORDER BY class
        LOOP
            IF item.class IS NULL THEN
                EXECUTE format('ALTER OPERATOR FAMILY %s USING killidx ADD %s',
                               mirror_name, item.members);
                CONTINUE;
            END IF;

            -- The grammar wants at least one entry; this STORAGE is ignored.
            PERFORM @extschema@.killidx_internal_create_mirror(
                'operator class'::text, item.class, item.opcnamespace, item.opcname,
                format('%s FOR TYPE %s USING killidx FAMILY %s AS %s',
                       CASE WHEN item.opcdefault THEN 'DEFAULT' END,
                       item.opcintype::regtype, mirror_name,
                       coalesce(item.members, 'STORAGE ' || item.opcintype::regtype)));
            created := created + 1;
        END LOOP;
    END LOOP;
    RETURN created;
END
$$;

CREATE OR REPLACE FUNCTION @extschema@.killidx_sync_opclasses() RETURNS integer
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@.killidx_internal_sync(4294967295::oid)
$$;
COMMENT ON FUNCTION @extschema@.killidx_sync_opclasses() IS
    'give killidx the operator classes that btree has; returns how many were missing';
