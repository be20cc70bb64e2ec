
--
-- The switch, part 2: its steps
--
-- Each step checks that those before it have succeeded, because psql's \gexec goes
-- on after an error.  None relies on a setting made by an earlier one, because a
-- pool may give each command another connection.  They take names as text, because
-- no other overload is a better match for a quoted literal.  Their own lock_timeout
-- covers the locks that LOCK TABLE cannot take: on indexes, materialized views and
-- foreign partitions.

-- CREATE INDEX, with the definition of "index".  Without "recurse" it is ON ONLY.
CREATE PROCEDURE @extschema@.killidx_internal_copy(
    index text, copy text, method text, keep_unique boolean, concurrent boolean,
    recurse boolean DEFAULT true)
AS 'MODULE_PATHNAME' LANGUAGE C;

-- Locks a table and its partitions.
--
-- SHARE UPDATE EXCLUSIVE comes first, against VACUUM and DDL.  Neither that lock
-- nor the wait for it holds up a reader or writer.  The wait outlasts
-- deadlock_timeout, after which the server cancels an autovacuum in our way.
--
-- Others queue behind a request for a stronger lock, so an attempt gets half a
-- second for all the tables together, and is followed by as long a pause.
CREATE PROCEDURE @extschema@.killidx_internal_lock(tbl regclass, mode text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
DECLARE
    patience CONSTANT interval := make_interval(secs => 0.5);
    parts CONSTANT regclass[] := ARRAY(
        SELECT member FROM @extschema@.killidx_internal_tree(tbl)
        WHERE kind IN ('r', 'p') ORDER BY depth, member);
    deadline timestamptz;
    part regclass;
BEGIN
    PERFORM set_config('lock_timeout', (setting::integer + 5000)::text, true)
    FROM pg_settings WHERE name = 'deadlock_timeout';
    FOREACH part IN ARRAY parts LOOP
        EXECUTE format('LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', part);
    END LOOP;
    IF mode = 'SHARE UPDATE EXCLUSIVE' THEN
        RETURN;
    END IF;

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

-- Copies an index with writers locked out, without queueing for the lock for long.
--
-- For a partitioned index, each partition must have a valid copy already, or the
-- server would build one under that lock.  The server attaches the oldest copy, even
-- if it is invalid, so where there is such a one we attach the valid ones ourselves.
-- That is not the rule, as it holds up readers too, and leaves a parent with a
-- foreign partition invalid.
CREATE PROCEDURE @extschema@.killidx_internal_build(
    index text, copy text, method text, keep_unique boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    tbl CONSTANT regclass := (SELECT indrelid FROM pg_index WHERE indexrelid = index::regclass);
    parts regclass[] := '{}';
    all_valid boolean := true;
    part record;
BEGIN
    CALL @extschema@.killidx_internal_lock(tbl, 'SHARE UPDATE EXCLUSIVE'::text);
    FOR part IN
        SELECT member, found.*
        FROM @extschema@.killidx_internal_tree(tbl),
        LATERAL (SELECT min(c.copy) FILTER (WHERE is_valid)::regclass AS copy,
                        bool_and(is_valid) AS all_valid
                 FROM pg_index JOIN pg_inherits ON inhrelid = indexrelid,
                      @extschema@.killidx_internal_copies(indexrelid::regclass, method,
                                                          keep_unique, true) c
                 WHERE indrelid = member AND inhparent = index::regclass) found
        WHERE depth = 1 AND kind <> 'f' ORDER BY member
    LOOP
        IF part.copy IS NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('partition %s has no valid copy of the index', part.member),
                HINT = 'Ask killidx_switch_commands again.';
        END IF;
        parts := parts || part.copy;
        all_valid := all_valid AND part.all_valid;
    END LOOP;

    CALL @extschema@.killidx_internal_lock(tbl, 'SHARE'::text);
    CALL @extschema@.killidx_internal_copy(index, copy, method, keep_unique, false, all_valid);
    FOR part IN SELECT relnamespace::regnamespace AS schema, unnest(parts) AS copy
                FROM pg_class WHERE oid = tbl AND NOT all_valid
    LOOP
        EXECUTE format('ALTER INDEX %s.%I ATTACH PARTITION %s', part.schema, copy, part.copy);
    END LOOP;
END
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
        -- Compare with any new snapshot, and with those of the other sessions.  A
        -- VACUUM plans no query, whoever started it, and autovacuum has no user.
        PERFORM pg_stat_clear_snapshot();
        IF row_age IS NULL OR row_age > (
            SELECT greatest(age(pg_snapshot_xmin(pg_current_snapshot())::xid),
                            max(age(backend_xmin)))
            FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()
              AND usesysid IS NOT NULL
              AND coalesce(leader_pid, pid) NOT IN (SELECT pid FROM pg_stat_progress_vacuum))
        THEN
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

-- Puts a copy in the place of an index, which is renamed "old_name".  The command
-- that drops the old index knows it only by that name, and so does nothing unless
-- this one has succeeded.
CREATE PROCEDURE @extschema@.killidx_internal_swap(index text, copy text, old_name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    tbl CONSTANT regclass := (SELECT indrelid FROM pg_index WHERE indexrelid = index::regclass);
    problem text;
    commands text[];
    command text;
BEGIN
    CALL @extschema@.killidx_internal_lock(tbl, 'SHARE UPDATE EXCLUSIVE'::text);
    problem := coalesce(
        @extschema@.killidx_internal_obstacle(index::regclass),
        (SELECT format('there is no valid copy of %s', old)
         FROM @extschema@.killidx_internal_pairs(index::regclass, to_regclass(copy))
         JOIN pg_index o ON o.indexrelid = old
         LEFT JOIN pg_index n ON n.indexrelid = new
         WHERE (n.indisvalid AND n.indisunique = o.indisunique
                AND n.indnullsnotdistinct = o.indnullsnotdistinct
                AND @extschema@.killidx_internal_same(old::oid, new::oid)) IS NOT TRUE
         ORDER BY depth, old LIMIT 1));
    IF problem IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('index %s was not replaced because %s', index, problem),
            HINT = 'Mend the cause of any earlier error, and ask '
                   'killidx_switch_commands again.';
    ELSIF NOT @extschema@.killidx_internal_is_usable(index, copy) THEN
        RETURN;
    END IF;
    CALL @extschema@.killidx_internal_copy_targets(index, copy);

    -- Each copy gets its original's name, and all else that CREATE INDEX does not say.
    commands := ARRAY(
        SELECT unnest(
            ARRAY(SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I', new, extname)
                  FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                  WHERE classid = 'pg_class'::regclass AND objid = old AND deptype = 'x')
            || array_remove(ARRAY[
                format('COMMENT ON INDEX %s IS %L', new, obj_description(old, 'pg_class')),
                format('ALTER INDEX %s RENAME TO %I', old,
                       CASE WHEN depth = 0 THEN old_name::name
                            ELSE (SELECT name FROM @extschema@.killidx_internal_names(
                                      old, 'switched_out'::text) LIMIT 1) END),
                format('ALTER INDEX %s RENAME TO %I', new, relname),
                CASE WHEN indisclustered THEN
                    format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname)
                END,
                CASE WHEN indisreplident THEN
                    format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I',
                           indrelid::regclass, relname)
                END], NULL))
        FROM @extschema@.killidx_internal_pairs(index::regclass, copy::regclass)
        JOIN pg_index ON indexrelid = old JOIN pg_class ON oid = old);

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
    tbl CONSTANT regclass := (SELECT indrelid FROM pg_index WHERE indexrelid = to_regclass(index));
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
