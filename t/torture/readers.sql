-- Checks of the indexes.  The functions that compare are STABLE, so that all
-- their queries share one snapshot.  A wrong answer is an error.

CREATE FUNCTION key_of(a int, b int) RETURNS bigint IMMUTABLE PARALLEL SAFE
    RETURN coalesce(a, 999) * 10000000000 + coalesce(b, 999999999);

CREATE FUNCTION some_values(count int, below int) RETURNS int[]
    RETURN ARRAY(SELECT pick(below) FROM generate_series(1, count));

CREATE FUNCTION some_condition(shape shapes) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    a int := pick(shape.a_values);
    b int := pick(shape.b_values);
    a_list int[] := some_values(1 + pick(30), shape.a_values);
    b_list int[] := some_values(1 + pick(40), shape.b_values);
    operator text := one_of('<', '<=', '>', '>=');
    condition text;
BEGIN
    condition := one_of(
        'a >= 0', 'a IS NOT NULL', format('a = %s', a),
        format('a %s %s', operator, a),
        format('a BETWEEN %s AND %s', a, a + pick(shape.a_values / 2)),
        format('a = ANY (%L)', a_list));
    IF shape.name <> 'hot' AND pick(2) = 0 THEN
        condition := one_of(
            format('%s AND b %s %s', condition, operator, b),
            format('%s AND b = ANY (%L)', condition, b_list),
            -- The parser ties a row comparison to the default classes.
            CASE shape.name WHEN 'scripted' THEN condition
                 ELSE format('(a, b) %s (%s, %s)', operator, a, b) END,
            format('b = %s', b), format('b = ANY (%L)', b_list),
            'a IS NULL', 'b IS NULL');
    END IF;
    IF shape.columns LIKE '(pad%' AND pick(3) > 0 THEN
        condition := format('pad = repeat(''x'', %s) AND %s', shape.width, condition);
    END IF;
    RETURN condition;
END $$;

-- The order of the index, in either direction.
CREATE FUNCTION some_order(shape shapes) RETURNS text
    RETURN CASE WHEN shape.columns LIKE '(pad%'
                THEN one_of('pad, ' || shape.forward, 'pad DESC, ' || shape.backward)
                ELSE one_of(shape.forward, shape.backward) END;

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    line text;
    plan text := '';
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
        plan := plan || line || E'\n';
    END LOOP;
    RETURN plan;
END $$;

-- Leaves the planner set to run the query by this scan.
CREATE FUNCTION require_plan(scan text, query text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM plan_with(scan);
    IF strpos(plan_of(query), scan) = 0 THEN
        RAISE 'no % in the plan of %', scan, query USING DETAIL = plan_of(query);
    END IF;
END $$;

CREATE FUNCTION answer(scan text, query text) RETURNS bigint[]
STABLE LANGUAGE plpgsql AS $$
DECLARE
    result bigint[];
BEGIN
    PERFORM require_plan(scan, query);
    EXECUTE format('SELECT ARRAY(%s)', query) INTO result;
    RETURN result;
END $$;

CREATE FUNCTION surplus(these bigint[], those bigint[]) RETURNS bigint[]
    RETURN ARRAY(SELECT unnest(these) EXCEPT ALL SELECT unnest(those) ORDER BY 1
                 LIMIT 20);

-- The query gives one bigint for each row, in an order that leaves no choice.
CREATE FUNCTION compare(scan text, query text) RETURNS void
STABLE LANGUAGE plpgsql AS $$
DECLARE
    found bigint[] := answer(scan, query);
    expected bigint[];
BEGIN
    PERFORM set_config('max_parallel_workers_per_gather', '0', true),
        set_config('cpu_tuple_cost', '0.01', true);
    expected := answer('Seq Scan', query);
    IF found <> expected THEN
        RAISE '% gave a wrong answer to %', scan, query USING DETAIL = format(
            '%s rows instead of %s; lost %s; invented %s; snapshot %s',
            cardinality(found), cardinality(expected), surplus(expected, found),
            surplus(found, expected), pg_current_snapshot());
    END IF;
END $$;

CREATE FUNCTION ordered_query(shape shapes) RETURNS text
    RETURN format('SELECT key_of(a, b) FROM %I WHERE %s ORDER BY %s',
                  shape.name, some_condition(shape), some_order(shape));

-- Tells row versions apart, even those of equal keys.
CREATE FUNCTION versions_query(shape shapes, condition text) RETURNS text
    RETURN format('SELECT hashtidextended(ctid, 0) FROM %I WHERE %s ORDER BY 1',
                  shape.name, condition);

-- Reads every column, and so detoasts values and sees which HOT version it got.
CREATE FUNCTION rows_query(shape shapes, condition text) RETURNS text
    RETURN format('SELECT hashtextextended((ctid, a, b, n, hashtext(pad))::text, 0)
                   FROM %I WHERE %s ORDER BY 1', shape.name, condition);

-- Moves a cursor to and fro, with pauses in which its leaves can go.
CREATE FUNCTION check_cursor(scan text, query text) RETURNS void
STABLE LANGUAGE plpgsql AS $$
DECLARE
    expected bigint[] := answer('Seq Scan', query);
    size int := cardinality(expected);
    walker refcursor;
    place int := 0;
    step int;
    key bigint;
BEGIN
    PERFORM require_plan(scan, query);
    OPEN walker SCROLL FOR EXECUTE query;
    FOR turn IN 1 .. 12 LOOP
        step := (1 + pick(1 + size / (1 + pick(20)))) * (CASE pick(5) / 3 WHEN 0 THEN 1 ELSE -1 END);
        place := greatest(0, least(size + 1, place + step));
        FETCH RELATIVE step FROM walker INTO key;
        IF key IS DISTINCT FROM expected[place] THEN
            RAISE 'a cursor''s % gave % instead of % as row % of %',
                scan, key, expected[place], place, query;
        END IF;
        PERFORM pg_sleep(pick(3) * 0.005);
    END LOOP;
    CLOSE walker;
END $$;

-- A nested loop rescans the index; a merge join marks and restores its place.
CREATE FUNCTION check_join(shape shapes, scan text, method text) RETURNS void
STABLE LANGUAGE plpgsql AS $$
DECLARE
    query text := format(
        'SELECT sum(key_of(a, b) * (1 + o) + %s)::bigint
         FROM unnest(%L::int[]) WITH ORDINALITY probe (x, o) JOIN %I ON a = x %s',
        CASE scan WHEN 'Index Scan' THEN 'n' ELSE '0' END,
        some_values(least(300, 3 * shape.a_values), shape.a_values), shape.name,
        CASE WHEN shape.columns LIKE '(pad%'
             THEN format('AND pad = repeat(''x'', %s)', shape.width) END);
BEGIN
    PERFORM set_config('enable_nestloop', (method = 'loop')::text, true),
        set_config('enable_mergejoin', (method = 'merge')::text, true);
    PERFORM compare(scan, query);
END $$;

-- The planner cannot be forced, so we count how often it obliges.
CREATE FUNCTION check_parallel(scan text, query text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('max_parallel_workers_per_gather', '2', true),
        set_config('cpu_tuple_cost', '1', true), plan_with(scan);
    -- A transaction that began on a standby stays read-only after a promotion.
    IF current_setting('transaction_read_only') = 'off' AND
       plan_of(query) ~ 'Parallel Index' THEN
        PERFORM nextval('parallel_scans');
    END IF;
    PERFORM compare(scan, query);
END $$;

CREATE FUNCTION check_constraint(shape shapes) RETURNS void
STABLE LANGUAGE plpgsql AS $$
BEGIN
    IF shape.name = 'hot' AND
       answer('Seq Scan', 'SELECT a FROM hot ORDER BY a') <> '{0, 1}' THEN
        RAISE 'a hot key does not have exactly one row';
    END IF;
    IF shape.is_unique AND answer('Seq Scan', format(
           'SELECT key_of(a, b) FROM %I WHERE (a, b) IS NOT NULL
            GROUP BY a, b HAVING count(*) > 1', shape.name)) <> '{}' THEN
        RAISE 'table % has duplicates', shape.name;
    END IF;
END $$;

CREATE FUNCTION page_scans() RETURNS bigint
AS 'killidx', 'killidx_internal_page_scans' LANGUAGE C;

-- Logs the session's count of page scans now and then.  A standby can store nothing.
CREATE FUNCTION log_page_scans(earlier bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (page_scans() + 15) / 16 > (earlier + 15) / 16 THEN
        RAISE LOG 'page scans: %', page_scans();
    END IF;
END $$;

-- Makes one check of a random table.
CREATE FUNCTION check_something(seed int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    shape shapes;
    scan text;
    dice int;
    earlier_page_scans bigint := page_scans();
BEGIN
    PERFORM prepare_action(seed);
    shape := shape_of((SELECT any_table()));
    scan := one_of('Index Scan', 'Index Only Scan');
    dice := pick(100);

    IF dice < 30 THEN
        PERFORM compare(scan, ordered_query(shape));
    ELSIF dice < 45 THEN
        PERFORM compare(scan, ordered_query(shape) || ' LIMIT ' || 1 + pick(20));
    ELSIF dice < 55 THEN
        PERFORM compare('Index Scan', rows_query(shape, some_condition(shape)));
    ELSIF dice < 70 THEN
        PERFORM compare(one_of('Index Scan', 'Bitmap Index Scan'),
                        versions_query(shape, some_condition(shape)));
    ELSIF dice < 83 THEN
        PERFORM check_cursor(scan, ordered_query(shape));
    ELSIF dice < 93 THEN
        PERFORM check_join(shape, scan, one_of('loop', 'loop', 'merge'));
    ELSIF dice < 96 THEN
        PERFORM check_parallel(scan, ordered_query(shape));
    ELSE
        PERFORM check_constraint(shape);
    END IF;
    PERFORM log_page_scans(earlier_page_scans);
END $$;

-- Compares all of every table with its index.  Returns how many it checked.
CREATE FUNCTION check_everything() RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    shape shapes;
    count int := 0;
BEGIN
    ASSERT (SELECT indisvalid FROM pg_index WHERE indexrelid = 'switched_index'::regclass),
        'a switch has left no valid index under the old name';
    ASSERT (SELECT count(*) <= 3 FROM pg_index WHERE indrelid = 'switched'::regclass),
        'switches pile up indexes';
    FOR shape IN TABLE shapes LOOP
        PERFORM killidx_verify((shape.name || '_index')::regclass, true)
        WHERE method_of((shape.name || '_index')::regclass) = 'killidx';
        PERFORM compare(one_of('Index Scan', 'Bitmap Index Scan'),
                        versions_query(shape, 'a >= 0'));
        PERFORM compare('Index Only Scan', format(
            'SELECT key_of(a, b) FROM %I ORDER BY %s', shape.name, some_order(shape)));
        PERFORM check_constraint(shape);
        count := count + 1;
    END LOOP;
    RETURN count;
END $$;

-- Goes on checking until so many milliseconds are left of the spell.
CREATE FUNCTION check_until(remaining int, seed int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz :=
        clock_timestamp() + (snapshot_spell() - remaining) * interval '1 ms';
BEGIN
    LOOP
        PERFORM check_something(seed);
        EXIT WHEN clock_timestamp() > deadline;
        seed := pick(2000000000);
        PERFORM pg_sleep(0.03);
    END LOOP;
END $$;

CREATE TABLE census (levels int);
