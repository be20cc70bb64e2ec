-- A row comparison bounds the scan, whatever other conditions its columns have.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
CREATE TEMP TABLE r AS SELECT s, 1 AS a, b FROM generate_series(0, 1) s, generate_series(1, 30000) b;
CREATE INDEX ON r USING killidx (s, a, b);
VACUUM ANALYZE r;

SELECT conditions, bool_and(correct) AS correct, min(run.rows) AS rows,
       max(buffers) <= 24 AS few_buffers
FROM (VALUES ('s IN (0, 1) AND (a, b) < (1, 20)'),
             ('s IN (0, 1) AND (a, b) > (1, 29990)'),
             ('s IN (0, 1) AND (a, b) <= (1, 20) AND b > 10'),
             ('(a, b) >= (1, 5000) AND (a, b) < (1, 5010)'),
             ('s = 1 AND a = 1 AND (a, b) < (1, 20)'),
             ('s = 1 AND (s, a, b) > (1, 1, 29990)'),
             ('s IN (-1, 0) AND (s, a, b) < (0, 1, 20)'),
             ('s IN (0, 1) AND a IN (1, 2) AND (a, b) > (1, 29990)'),
             ('s = 0 AND (a, b) < (1, 20) AND (a, b) < (1, 29000)'),
             ('s = 0 AND (a, b) < (1, 29000) AND (a, b) < (1, 20)')) v (conditions),
     unnest('{"s, a, b","s DESC, a DESC, b DESC"}'::text[]) direction,
     format('SELECT * FROM r WHERE %s ORDER BY %s', conditions, direction) query,
     pg_temp.check_scan(query, ''), pg_temp.run(query, 'Index Only Scan') run
GROUP BY conditions ORDER BY conditions;
