-- Index scans of every form give what sequential scans give, for random indexes,
-- data and conditions.  KILLIDX_SEED names the first seed, and KILLIDX_SEEDS how
-- many to try.  A failure prints its seed.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\i :srcdir/sql/include/random.sql
\set first 1
\set seeds 16
\getenv first KILLIDX_SEED
\getenv seeds KILLIDX_SEEDS
SET synchronous_commit = off;

SELECT format('SET random.seed = %s', seed),
       format('SET seed = %s', seed / 1e9),
       'CALL pg_temp.make_sample()', 'CALL pg_temp.compare()',
       'CALL pg_temp.churn()', 'CALL pg_temp.compare()',
       CASE WHEN seed % 2 = 0 THEN 'VACUUM sample' END,
       'CALL pg_temp.churn()', 'CALL pg_temp.compare()',
       'DROP TABLE sample, probes'
FROM generate_series(:first, :first + :seeds - 1) seed \gexec

SELECT form, sum(rows) > 0 AS found_rows FROM tally GROUP BY form ORDER BY form;
SELECT pg_temp.page_scans() > :seeds AS through_page_scans;
DROP TYPE random_mood;
