-- Small tables that all have the columns (a, b, pad, n), and are all ordered by
-- a and b.  No index holds n, so changing it can be a HOT update.

-- Comparisons that run queries of their own, and so need a snapshot.
CREATE FUNCTION sql_compare(x int, y int) RETURNS int
IMMUTABLE STRICT PARALLEL SAFE LANGUAGE sql AS 'SELECT btint4cmp(x, y)';
CREATE FUNCTION plpgsql_compare(x int, y int) RETURNS int
IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN btint4cmp(x, y); END';

CREATE OPERATOR CLASS sql_ops FOR TYPE int USING killidx AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 sql_compare(int, int);
CREATE OPERATOR CLASS plpgsql_ops FOR TYPE int USING killidx AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 plpgsql_compare(int, int);

CREATE TABLE shapes (
    name text PRIMARY KEY,
    rows int,       -- about how many the load keeps in the table
    a_values int,
    b_values int,
    width int,      -- of pad
    is_unique bool,
    columns text,   -- of the index
    forward text,   -- its order, leaving out pad
    backward text);

INSERT INTO shapes VALUES
    ('narrow', 3000, 200, 1000, 0, false, '(a, b DESC)', 'a, b DESC', 'a DESC, b'),
    ('lists', 4000, 12, 2, 0, false, '(a, b)', 'a, b', 'a DESC, b DESC'),
    ('wide', 250, 100, 4, 1500, false, '(pad, a DESC, b)', 'a DESC, b', 'a, b DESC'),
    ('tiny', 16, 9, 3, 2200, false, '(pad, a, b)', 'a, b', 'a DESC, b DESC'),
    ('keyed', 400, 100, 8, 400, true, '(a, b) INCLUDE (pad)', 'a, b', 'a DESC, b DESC'),
    ('rebuilt', 300, 100, 6, 600, true, '(pad, a, b)', 'a, b', 'a DESC, b DESC'),
    ('switched', 300, 100, 6, 200, false, '(a, b) INCLUDE (pad)', 'a, b', 'a DESC, b DESC'),
    ('toasted', 1200, 30, 20, 0, false, '(a, b)', 'a, b', 'a DESC, b DESC'),
    ('scripted', 80, 20, 6, 900, false, '(a plpgsql_ops, b sql_ops) INCLUDE (pad)',
     'a, b', 'a DESC, b DESC'),
    ('queue', 0, 3, 1000000, 300, false, '(a, b, pad)', 'a, b', 'a DESC, b DESC'),
    ('hot', 0, 2, 1000, 900, true, '(a) INCLUDE (b, pad)', 'a', 'a DESC');

DO $$
DECLARE
    shape shapes;
BEGIN
    FOR shape IN TABLE shapes LOOP
        PERFORM set_config('killidx.test_format',
            CASE WHEN shape.name IN ('tiny', 'keyed', 'toasted') THEN '1' ELSE '2' END, true);
        EXECUTE format($sql$
            CREATE TABLE %1$I (a int, b int, pad text DEFAULT repeat('x', %2$s),
                               n int DEFAULT 0)
                WITH (fillfactor = 85, parallel_workers = 2);
            ALTER TABLE %1$I ALTER pad SET STORAGE PLAIN;
            CREATE %3$s INDEX %1$s_index ON %1$I USING killidx %4$s
            $sql$, shape.name, shape.width,
            CASE WHEN shape.is_unique THEN 'UNIQUE' END, shape.columns);
    END LOOP;
END $$;

-- This table has nulls, values out of line, and a dropped column.
ALTER TABLE toasted DROP pad, ADD pad text, ALTER pad SET STORAGE EXTERNAL;
ALTER TABLE toasted ALTER pad
    SET DEFAULT CASE WHEN random() < 0.03 THEN repeat(md5(random()::text), 70) END;

CREATE SEQUENCE jobs;
CREATE UNLOGGED SEQUENCE parallel_scans;
INSERT INTO hot (a, b) VALUES (0, 0), (1, 0);

-- From 0 to below "count".
CREATE FUNCTION pick(count int) RETURNS int
    RETURN floor(random() * count);

CREATE FUNCTION one_of(VARIADIC choices text[]) RETURNS text
    RETURN choices[1 + pick(cardinality(choices))];

CREATE FUNCTION shape_of(tbl text) RETURNS shapes STABLE
    RETURN (SELECT shapes FROM shapes WHERE name = tbl);

-- A table whose index is never rebuilt or switched under load.
CREATE FUNCTION lasting_table() RETURNS text
    RETURN one_of('narrow', 'lists', 'wide', 'wide', 'tiny', 'keyed', 'queue', 'hot',
                  'toasted', 'scripted');

-- Rebuilding waits for no snapshot on a standby, whatever the index method.
CREATE FUNCTION any_table() RETURNS text
    RETURN CASE WHEN pg_is_in_recovery() OR pick(8) > 0 THEN lasting_table()
                ELSE one_of('rebuilt', 'switched') END;

CREATE FUNCTION method_of(index regclass) RETURNS text STABLE
    RETURN (SELECT amname FROM pg_class c JOIN pg_am am ON am.oid = relam
            WHERE c.oid = index);

CREATE FUNCTION lasting_index(format int) RETURNS regclass LANGUAGE sql AS $$
    SELECT index FROM (SELECT (name || '_index')::regclass FROM shapes
                       WHERE name NOT IN ('rebuilt', 'switched') OFFSET 0) s (index)
    WHERE killidx_format(index) = format ORDER BY random() LIMIT 1
$$;

-- Rebuilds an index of each format in the other, so that both are always in use.
CREATE PROCEDURE trade_formats(seed int) LANGUAGE plpgsql AS $$
DECLARE
    indexes regclass[];
BEGIN
    PERFORM setseed(seed / 2147483647.0);
    indexes := ARRAY[lasting_index(2), lasting_index(1)];
    FOR format IN 1 .. 2 LOOP
        PERFORM set_config('killidx.test_format', format::text, true);
        EXECUTE 'REINDEX INDEX ' || indexes[format];
        ASSERT killidx_format(indexes[format]) = format;
    END LOOP;
END $$;

-- Leaves the planner one kind of scan, for the rest of the transaction.
CREATE FUNCTION plan_with(scan text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config(setting, enabled::text, true) FROM (VALUES
        ('enable_seqscan', scan = 'Seq Scan'),
        ('enable_sort', scan = 'Seq Scan'),
        ('enable_hashjoin', scan = 'Seq Scan'),
        ('enable_indexscan', scan LIKE 'Index%'),
        ('enable_indexonlyscan', scan = 'Index Only Scan'),
        ('enable_bitmapscan', scan = 'Bitmap Index Scan')) s (setting, enabled);
END $$;

-- Begins every action of a client.  It will pause at some stop point, where
-- gate.sql holds it for a moment while the others change the tree.
CREATE FUNCTION prepare_action(seed int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed / 2147483647.0);
    PERFORM set_config('killidx.stop_after', pick(1 << pick(6))::text, true),
        set_config('killidx.stop_at', one_of(
            'scan-before-leaf', 'scan-before-leaf', 'scan-before-leaf',
            'descend-between-levels', 'descend-between-levels',
            'scan-before-tidy', 'insert-before-retry', 'split-begin',
            'merge-begin', 'summarise-begin', 'vacuum-before-block',
            'verify-between-pages', 'clean-before-step', 'page-group', 'page-run',
            'descend-through-copies'), true),
        set_config('killidx.page_scans', (pick(10) > 0)::text, true),
        set_config('killidx.kill_tuples', (pick(20) > 0)::text, true),
        set_config('killidx.retire', (pick(20) > 0)::text, true),
        set_config('killidx.reclaim', (pick(20) > 0)::text, true);
    PERFORM plan_with(one_of('Index Scan', 'Index Scan', 'Bitmap Index Scan'));
END $$;

-- Old snapshots may be open for the first two seconds in every four.  Returns
-- the milliseconds left of those.
CREATE FUNCTION snapshot_spell() RETURNS int
    RETURN 2000 - (extract(epoch FROM clock_timestamp()) * 1000)::bigint % 4000;
