-- The planner does with killidx what it does with btree.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\set ECHO all
CREATE SCHEMA planner;
SET search_path = planner, public;

-- For repeatable plans, the tables are small enough for ANALYZE to read every
-- row, and temporary so that no other session keeps VACUUM from finishing.
CREATE TEMP TABLE t (id int4, grp int4, word text, code char(8), flag bool, addr inet, pad text);
INSERT INTO t
SELECT n, n % 5, md5(n::text), left(md5(n::text), 8), n % 1000 = 0,
       '10.0.0.0'::inet + n, repeat('x', 50)
FROM generate_series(1, 25000) n;
CREATE TABLE few AS SELECT n * 1000 AS id, n % 5 AS grp FROM generate_series(1, 5) n;
VACUUM ANALYZE t, few;

CREATE PROCEDURE index_with(method text) LANGUAGE plpgsql
SET client_min_messages = error AS $$
BEGIN
    DROP INDEX IF EXISTS t_id, t_word, t_pattern, t_code, t_flag, t_addr, t_partial;
    EXECUTE format($sql$
        CREATE UNIQUE INDEX t_id ON t USING %1$s (id);
        CREATE INDEX t_word ON t USING %1$s (grp, word DESC);
        CREATE INDEX t_pattern ON t USING %1$s (word text_pattern_ops);
        CREATE INDEX t_code ON t USING %1$s (code bpchar_pattern_ops);
        CREATE INDEX t_flag ON t USING %1$s (flag);
        CREATE INDEX t_addr ON t USING %1$s (addr);
        CREATE INDEX t_partial ON t USING %1$s (word) INCLUDE (id) WHERE id < 100;
    $sql$, method);
END
$$;

CREATE TABLE query (name text, pattern text, sql text, btree_plan text);
INSERT INTO query VALUES
    ('equality', 't_id.*Index Cond', 'SELECT * FROM t WHERE id = 7'),
    ('cross-type range', 't_id.*Index Cond', 'SELECT * FROM t WHERE id BETWEEN 7::int8 AND 90::int2'),
    ('most rows', '^Seq Scan', 'SELECT * FROM t WHERE id > 100'),
    ('array', 't_id.*Index Cond', 'SELECT id FROM t WHERE id IN (9, 3, 700) ORDER BY id'),
    ('null', 't_id.*Index Cond', 'SELECT * FROM t WHERE id IS NULL'),
    ('backward', 'Backward using t_word', 'SELECT word FROM t WHERE grp = 2 ORDER BY word LIMIT 3'),
    ('min and max', 'Backward using t_id', 'SELECT min(id), max(id) FROM t'),
    ('bitmap or', 'BitmapOr', 'SELECT * FROM t WHERE id < 9 OR flag'),
    ('partial', 'Only Scan using t_partial', 'SELECT id FROM t WHERE id < 100 ORDER BY word'),
    ('nested loop', 'Nested Loop.*t_id', 'SELECT t.word FROM few JOIN t USING (id)'),
    ('merge join', 'Merge.*Join.*t_id.*t_id', 'SELECT b.word FROM t a LEFT JOIN t b USING (id) ORDER BY a.id LIMIT 900'),
    ('join removal', '^Seq Scan on few\s*$', 'SELECT few.* FROM few LEFT JOIN t USING (id)'),
    ('LIKE', 't_pattern.*Index Cond', $$SELECT * FROM t WHERE word LIKE 'abc%'$$),
    ('regular expression', 't_pattern.*Index Cond', $$SELECT * FROM t WHERE word ~ '^abc'$$),
    ('starts with', 't_pattern.*Index Cond', $$SELECT * FROM t WHERE word ^@ 'abc'$$),
    ('LIKE on char', 't_code.*Index Cond', $$SELECT * FROM t WHERE code LIKE 'abc%'$$),
    ('boolean', 't_flag.*Index Cond', 'SELECT * FROM t WHERE flag'),
    ('IS TRUE', 't_flag.*Index Cond', 'SELECT * FROM t WHERE flag IS TRUE'),
    ('subnet', 't_addr.*Index Cond', $$SELECT * FROM t WHERE addr <<= '10.0.1.0/28'$$);

CALL index_with('btree');
UPDATE query SET btree_plan = pg_temp.plan(sql);
CREATE TABLE lookup AS
SELECT sql, pg_temp.plan(sql, true) AS btree_plan FROM query WHERE name IN ('equality', 'null');
CALL index_with('killidx');
SELECT name, c.*, pg_temp.plan(sql) = btree_plan AS like_btree
FROM query, pg_temp.check_scan(sql, pattern) c;

-- A lookup in a unique index has btree's very price.
SELECT sql, pg_temp.plan(sql, true) = btree_plan AS same_cost FROM lookup;

-- Row comparisons bound the scan.
CREATE INDEX t_row ON t USING killidx (id, grp);
DROP INDEX t_id;
SELECT sql, c.*
FROM unnest(ARRAY[
    'SELECT id FROM t WHERE (id, grp) > (24990, 0) ORDER BY id, grp',
    'SELECT id FROM t WHERE (id, grp) >= (24990, 0) ORDER BY id DESC',
    'SELECT * FROM t WHERE (id, grp) < (11::int8, 1::int2)',
    'SELECT * FROM t WHERE (11, 1) >= (id, grp)',
    'SELECT * FROM t WHERE (id, grp) < (11, NULL)',
    'SELECT * FROM t WHERE (id, grp, word) < (11, 1, ''z'')',
    'SELECT * FROM t WHERE (id, grp) < (11, 1) OR (id, grp) > (24990, 0)',
    'SELECT n.* FROM few f, LATERAL (SELECT id FROM t WHERE (id, grp) > (f.id, f.grp) ORDER BY id LIMIT 2) n ORDER BY 1'
    ]) sql,
    pg_temp.check_scan(sql, 't_row.*Index Cond') c;
SELECT pg_temp.plan('SELECT id FROM t WHERE (id, grp) > (24990, 0)') ~ 'Index Cond: .*(ROW|row_bound)' AS whole_row;

SET enable_seqscan = off;
SELECT * FROM pg_temp.check_scan(
    'SELECT t.id FROM few f JOIN t ON (t.id, t.grp) < (f.grp, f.grp)', 't_row.*Index Cond');
RESET enable_seqscan;

-- A skip scan is cheap over few leading values, but not over many.
CREATE TEMP TABLE skip (few int4, many int4, v int4);
INSERT INTO skip SELECT n % 4, n, n FROM generate_series(1, 25000) n;
ANALYZE skip;
CREATE INDEX skip_many ON skip USING killidx (many, v);
SELECT * FROM pg_temp.check_scan('SELECT * FROM skip WHERE v = 77', '^Seq Scan');
CREATE INDEX skip_few ON skip USING killidx (few, v);
SELECT * FROM pg_temp.check_scan('SELECT * FROM skip WHERE v = 77', 'skip_few.*Index Cond');
SELECT * FROM pg_temp.check_scan('SELECT * FROM skip WHERE few > 0 AND v IN (77, 78)', 'skip_few.*Index Cond');

-- The index tells the planner of values beyond the histogram.
CREATE FUNCTION estimate(query text) RETURNS integer
LANGUAGE sql AS $$ SELECT substring(pg_temp.plan(query, true) FROM 'rows=(\d+)')::integer $$;
INSERT INTO skip SELECT 0, 1000000, 0;
DROP INDEX skip_many;
SELECT estimate('SELECT * FROM skip WHERE many > 30000') < 10 AS without_index;
CREATE INDEX skip_many ON skip USING killidx (many);
SELECT estimate('SELECT * FROM skip WHERE many > 30000') > 100 AS with_index;

-- Beside a btree with the same definition the killidx is chosen, whichever is
-- older and even if it is a little larger.
CREATE TEMP TABLE pair (a int4, b int4, c int4);
INSERT INTO pair SELECT n / 100, n, n * 7919 % 25000 FROM generate_series(1, 25000) n;
CREATE INDEX pair_ab_killidx ON pair USING killidx (a, b) WITH (fillfactor = 85);
ALTER TABLE pair ADD PRIMARY KEY (a, b);
CREATE INDEX pair_c_btree ON pair (c DESC) WHERE a > 0;
CREATE INDEX pair_c_killidx ON pair USING killidx (c DESC) WHERE a > 0;
VACUUM ANALYZE pair;
SELECT sql, c.*
FROM unnest(ARRAY[
    'SELECT * FROM pair WHERE a = 7 AND b = 777',
    'SELECT a, b FROM pair WHERE a < 50',
    'SELECT * FROM pair ORDER BY a DESC, b DESC LIMIT 1',
    'SELECT * FROM pair WHERE a > 0 AND c < 500',
    'SELECT pair.* FROM few JOIN pair ON a = id / 100 AND b = id'
    ]) sql,
    pg_temp.check_scan(sql, '_killidx') c;

-- The btree still proves uniqueness, and serves what it alone can do well.
SELECT pg_temp.plan('SELECT few.* FROM few LEFT JOIN pair ON a = grp AND b = id') !~ 'pair' AS removed;
SELECT pg_temp.plan('SELECT a, b FROM pair WHERE (a, b) > (240, 24090)') ~ '_killidx' AS row_comparison;
CREATE INDEX pair_covering ON pair (a, b) INCLUDE (c);
SELECT pg_temp.plan('SELECT * FROM pair WHERE a < 50') ~ 'Only Scan using pair_covering' AS covering;

-- Installing the extension changes no plan, and no cost, where it is not used.
CALL index_with('btree');
DROP INDEX t_row;
INSERT INTO query (name, sql) VALUES
    ('implied equality', 'SELECT * FROM t, few WHERE t.id = few.id::int8 AND few.id::int8 = 1000::int2'),
    ('row comparison', $$SELECT * FROM t WHERE (grp, word) > (4, 'f')$$),
    ('window', 'SELECT sum(grp) OVER (ORDER BY id RANGE 5 PRECEDING) FROM t'),
    ('not equal', 'SELECT word FROM t WHERE id < 50 AND id <> 7'),
    ('distinct', 'SELECT * FROM few WHERE id IN (SELECT DISTINCT id::int8 FROM t)');
UPDATE query SET btree_plan = pg_temp.plan(sql, true);
BEGIN;
SET LOCAL client_min_messages = warning;
DROP EXTENSION killidx CASCADE;
SELECT count(*), bool_and(pg_temp.plan(sql, true) = btree_plan) AS unchanged FROM query;
ROLLBACK;

-- A session that has not loaded the library gets the same first plan.
CREATE INDEX few_pattern ON few USING killidx ((id::text) text_pattern_ops);
\connect
SET enable_seqscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT * FROM planner.few WHERE id::text LIKE '10%';

SET client_min_messages = warning;
DROP SCHEMA planner CASCADE;
