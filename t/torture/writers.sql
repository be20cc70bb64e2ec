-- Changes to the tables.  Most of them pass over locked rows, so that the
-- clients meet in the index instead of queueing for each other.

-- Inserts come in clusters, and now and then with NULLs.
CREATE FUNCTION insert_rows(shape shapes) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    span int := 1 + pick(shape.a_values / 3);
    low int := pick(shape.a_values - span + 1);
    count int := 1 + pick(shape.rows / 4);
    statement text := format(
        'INSERT INTO %I (a, b)
         SELECT CASE WHEN pick(100) > 0 THEN $1 + pick($2) END,
                CASE WHEN pick(30) > 0 THEN pick($3) END
         FROM generate_series(1, $4)', shape.name);
BEGIN
    IF NOT shape.is_unique THEN
        EXECUTE statement USING low, span, shape.b_values, count;
        RETURN;
    END IF;

    -- More than 64 subtransactions overflow the other clients' snapshots.
    FOR i IN 1 .. count LOOP
        BEGIN
            EXECUTE statement USING low, span, shape.b_values, 1;
        EXCEPTION WHEN unique_violation THEN
        END;
    END LOOP;
END $$;

-- A condition that locks a range of a, which may be the whole table.
CREATE FUNCTION some_rows(shape shapes, percent int) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    span int := pick(1 + shape.a_values * percent / 100);
    low int := pick(shape.a_values + span) - span;
BEGIN
    RETURN format(
        'ctid = ANY (ARRAY(SELECT ctid FROM %I WHERE %s FOR UPDATE SKIP LOCKED))',
        shape.name,
        CASE WHEN percent = 100 THEN 'true'
             ELSE format('a BETWEEN %s AND %s', low, low + span) END);
END $$;

CREATE FUNCTION change_rows(shape shapes) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dice int := pick(100);
BEGIN
    IF dice < 40 THEN
        PERFORM insert_rows(shape);
    ELSIF dice < 72 THEN
        EXECUTE format('DELETE FROM %I WHERE %s', shape.name,
                       some_rows(shape, CASE WHEN dice < 42 OR shape.name = 'tiny' AND dice < 48
                                             THEN 100 ELSE 35 END));
    ELSIF dice < 86 THEN
        EXECUTE format('UPDATE %I SET n = n + 1 WHERE %s', shape.name,
                       some_rows(shape, 8));
    ELSE
        BEGIN
            EXECUTE format('UPDATE %I SET b = pick(%s) WHERE %s AND pick(3) = 0',
                           shape.name, shape.b_values, some_rows(shape, 8));
        EXCEPTION WHEN unique_violation THEN
        END;
    END IF;
END $$;

-- A few changes to one table, some in subtransactions that may be undone.
CREATE FUNCTION churn(seed int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    shape shapes;
BEGIN
    PERFORM prepare_action(seed);
    shape := shape_of((SELECT one_of('narrow', 'lists', 'wide', 'wide', 'tiny',
                                     'tiny', 'keyed', 'rebuilt', 'switched',
                                     'toasted', 'scripted')));
    PERFORM change_rows(shape);
    WHILE pick(4) = 0 LOOP
        BEGIN
            PERFORM change_rows(shape);
            IF pick(2) = 0 THEN
                RAISE transaction_rollback;
            END IF;
        EXCEPTION WHEN transaction_rollback THEN
        END;
    END LOOP;
END $$;

-- Jobs have a state in a, and leave each state in the order of b.
CREATE FUNCTION work_queue(seed int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM prepare_action(seed);
    PERFORM plan_with('Index Scan');
    INSERT INTO queue (a, b)
    SELECT 0, nextval('jobs') FROM generate_series(1, pick(30));
    FOR state IN 0 .. 1 LOOP
        UPDATE queue SET a = a + 1 WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM queue WHERE a = state ORDER BY b LIMIT pick(32)
            FOR UPDATE SKIP LOCKED));
    END LOOP;
    DELETE FROM queue WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM queue WHERE a = 2 ORDER BY b DESC LIMIT pick(36)
        FOR UPDATE SKIP LOCKED));
END $$;

-- Each hot key has exactly one row at all times, however it is replaced.
CREATE FUNCTION hammer_key(seed int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    key int;
    changed int;
BEGIN
    PERFORM prepare_action(seed);
    key := pick(2);
    BEGIN
        INSERT INTO hot (a, b) VALUES (key, 0);
        RAISE 'key % was inserted a second time', key;
    EXCEPTION WHEN unique_violation THEN
    END;

    FOR i IN 0 .. pick(8) LOOP
        IF current_setting('server_version_num')::int >= 180000 AND pick(2) = 0 THEN
            INSERT INTO hot (a, b) VALUES (key, 0)
            ON CONFLICT (a) DO UPDATE SET b = pick(1000);
        ELSIF pick(4) = 0 THEN
            UPDATE hot SET n = n + 1 WHERE a = key;
        ELSE
            UPDATE hot SET b = pick(1000) WHERE a = key;
        END IF;
        GET DIAGNOSTICS changed = ROW_COUNT;
        IF changed <> 1 THEN
            RAISE 'key % has % rows', key, changed;
        END IF;
    END LOOP;
END $$;
