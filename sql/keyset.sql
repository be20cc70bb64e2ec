-- Keyset pagination starts at the whole row, on every version of the server.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
CREATE TYPE pg_temp.mood AS ENUM ('sad', 'glad');
CREATE DOMAIN pg_temp.positive AS int4 CHECK (VALUE > 0);
CREATE TEMP TABLE k AS
SELECT 1 AS s, 1 AS a, nullif(n, 29995) AS b, 'x'::varchar AS v, to_char(n, 'FM00000') AS w,
       'glad'::pg_temp.mood AS m, n::pg_temp.positive AS p, '{1}'::int4[] AS list
FROM generate_series(1, 30000) n;
INSERT INTO k (s, a, b) VALUES (1, NULL, 1), (NULL, 1, 1), (2, NULL, NULL), (0, NULL, NULL);
VACUUM ANALYZE k;

-- Gives the query a btree and then a killidx, and compares rows and buffers.
CREATE FUNCTION pg_temp.compare(columns text, query text, OUT correct boolean, OUT rows bigint,
                                OUT within_bound boolean)
LANGUAGE plpgsql AS $$
DECLARE
    btree_buffers bigint;
BEGIN
    EXECUTE format('CREATE INDEX k_i ON k (%s)', columns);
    btree_buffers := (pg_temp.run(query)).buffers;
    DROP INDEX k_i;
    EXECUTE format('CREATE INDEX k_i ON k USING killidx (%s)', columns);
    SELECT run.rows, buffers <= btree_buffers + 10 INTO rows, within_bound FROM pg_temp.run(query) run;
    correct := (pg_temp.check_scan(query, '')).correct;
    DROP INDEX k_i;
END
$$;

SELECT name, c.* FROM (VALUES
    ('forward', 's, a, b', '(s, a, b) > (1, 1, 29000) ORDER BY s, a, b LIMIT 20'),
    ('backward', 's, a, b', '(s, a, b) <= (1, 1, 100) ORDER BY s DESC, a DESC, b DESC LIMIT 20'),
    ('into the nulls', 's, a, b', '(s, a, b) >= (1, 1, 29990) ORDER BY s, a, b'),
    ('null first', 's, a, b', '(s, a, b) > ((SELECT NULL::int4), 1, 1) ORDER BY s, a, b'),
    ('null last', 's, a, b', '(s, a, b) > (1, 1, (SELECT NULL::int4)) ORDER BY s, a, b'),
    ('equal keys', 's, a', '(s, a) > (1, 1) ORDER BY s, a'),
    ('descending', 's DESC, b DESC', '(s, b) < (1, 100) ORDER BY s DESC, b DESC LIMIT 20'),
    ('mixed', 's, b DESC NULLS LAST', '(s, b) < (1, 100) ORDER BY s, b DESC NULLS LAST LIMIT 20'),
    ('a gap', 's, a, b', '(s, b) > (1, 29990) ORDER BY s, a, b'),
    ('other types', 's, a, b', '(1::int8, 1::int2, 29000::int8) < (s, a, b) ORDER BY s, a, b LIMIT 20'),
    ('text', 'v, w', $$(v, w) > ('x', (SELECT '29000'::varchar)) ORDER BY v, w LIMIT 20$$),
    ('enum and domain', 'm, p', $$(m, p) > ('glad', 29000::pg_temp.positive) ORDER BY m, p LIMIT 20$$),
    ('array', 'list, b', $$(list, b) > ('{1}', 29000) ORDER BY list, b LIMIT 20$$),
    ('expression', '(s + 1), (-b)', '(s + 1, -b) > (2, -100) ORDER BY s + 1, -b LIMIT 20'),
    ('locked', 's, a, b', '(s, a, b) > (1, 1, 29000) ORDER BY s, a, b LIMIT 20 FOR UPDATE'),
    ('another filter', 's, b', '(s, b) > (1, 29990) AND (b IS NOT NULL OR a = 7) ORDER BY s, b')
    ) v (name, columns, rest), pg_temp.compare(columns, 'SELECT * FROM k WHERE ' || rest) c;

SELECT * FROM pg_temp.compare('s, a, b', $$
    SELECT next.* FROM generate_series(10000, 29000, 9000) n,
        LATERAL (SELECT b FROM k WHERE (s, a, b) > (1, 1, n) ORDER BY s, a, b LIMIT 2) next$$);

-- A generic plan, beside a btree, and a bitmap that has to be checked again.
CREATE UNIQUE INDEX k_btree ON k (s, a, b);
CREATE INDEX k_killidx ON k USING killidx (s, a, b);
SET plan_cache_mode = force_generic_plan;
PREPARE page AS SELECT * FROM k WHERE (s, a, b) > ($1, $2, $3) ORDER BY s, a, b LIMIT 20;
SELECT start, rows, buffers <= 10 AS few_buffers
FROM unnest('{100,29000}'::int4[]) start, pg_temp.run(format('EXECUTE page (1, 1, %s)', start), 'k_killidx');
SET enable_bitmapscan = on;
SET enable_indexscan = off;
SELECT rows, buffers <= 20 AS few_buffers
FROM pg_temp.run('SELECT * FROM k WHERE (s, a, b) > (1, 1, 29900)', 'Bitmap Index Scan on k_killidx');

-- Nobody else can make the array that carries a row.
SELECT pg_temp.outcome('SELECT killidx_row_bound(NULL)') <> 'ok' AS refused;

-- If the function is revoked, the first column's bound still serves.
BEGIN;
CREATE ROLE regress_keyset;
GRANT SELECT ON k TO regress_keyset;
REVOKE EXECUTE ON FUNCTION killidx_row_bound FROM PUBLIC;
SET LOCAL ROLE regress_keyset;
SELECT rows FROM pg_temp.run('SELECT * FROM k WHERE (s, a, b) > (1, 1, 29900)');
ROLLBACK;
