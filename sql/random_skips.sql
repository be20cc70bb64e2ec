-- The comparison of random_scans, on indexes of many small leaves in which long
-- runs of entries are retired and summarised.  KILLIDX_SEED names the first seed,
-- and KILLIDX_SEEDS how many to try.  A failure prints its seed.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\i :srcdir/sql/include/random.sql
\set first 1
\set seeds 10
\getenv first KILLIDX_SEED
\getenv seeds KILLIDX_SEEDS
SET synchronous_commit = off;

-- Retired entries then stay, and leaves that VACUUM empties stay too.
SET killidx.kill_tuples = off;
SET killidx.reclaim = off;

-- Wide keys make for more levels.
INSERT INTO kinds SELECT kinds.* FROM kinds, generate_series(1, 5) WHERE value ~ 'wide';

-- Cuts the rows, in index order, into runs, and deletes most of those.
CREATE PROCEDURE pg_temp.delete_runs() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_temp.allow('seqscan', 'sort', 'hashjoin');
    EXECUTE format(
        'DELETE FROM sample WHERE ctid IN (
             SELECT ctid FROM (SELECT ctid, row_number() OVER (ORDER BY %s, ctid) AS n FROM sample) s
             WHERE abs(hashint8(n / %s + %s)) %% 10 < %s)',
        pg_temp.key_order(false), pg_temp.pick(20, 150, 600), pg_temp.below(1000),
        pg_temp.pick(5, 8, 9));
    COMMIT;

    PERFORM pg_temp.allow('indexscan');
    FOR i IN 1 .. 3 LOOP
        EXECUTE pg_temp.digest_query(pg_temp.scan_query('true', i = 2, false));
    END LOOP;
    INSERT INTO tally SELECT 'summaries', count(*)
    FROM generate_series(1, pg_relation_size('sample_index') / 8192 - 1) block,
         killidx_page_items('sample_index', block)
    WHERE summarised;
END
$$;

-- Short ranges, in both directions, that end at keys which may now be deleted.
CREATE PROCEDURE pg_temp.compare_ends() LANGUAGE plpgsql AS $$
DECLARE
    query text;
    expected pg_temp.digest;
BEGIN
    FOR i IN 0 .. 1 LOOP
        query := format(
            'SELECT ROW(e.c1, s.c1)::text AS key, 1 AS id FROM ends e, LATERAL (
                 SELECT c1 FROM sample WHERE c1 %s e.c1 AND c1 %s e.next %s ORDER BY %s LIMIT 2) s',
            pg_temp.pick('>=', '>=', '>'), pg_temp.pick('<=', '<'), pg_temp.predicate(),
            pg_temp.key_order(i = 1, 1));
        expected := pg_temp.sequential_digest(query);
        PERFORM pg_temp.allow('indexscan', 'nestloop');
        PERFORM pg_temp.expect('ends', query, 'using sample_index', expected);
    END LOOP;
END
$$;

SELECT format('SET random.seed = %s', seed),
       format('SET seed = %s', seed / 1e9),
       format('SET default_transaction_isolation = %L',
              CASE WHEN seed % 3 = 0 THEN 'serializable' ELSE 'read committed' END),
       'CALL pg_temp.make_sample()',
       'ALTER INDEX sample_index SET (fillfactor = 10)', 'REINDEX INDEX sample_index',
       'CREATE TABLE ends AS
        SELECT c1, lead(c1, 3, c1) OVER (ORDER BY c1) AS next
        FROM (SELECT DISTINCT c1 FROM sample ORDER BY c1 LIMIT 60) s',
       'CALL pg_temp.delete_runs()', 'CALL pg_temp.compare_ends()', 'CALL pg_temp.compare()',
       CASE WHEN seed % 2 = 0 THEN 'VACUUM (INDEX_CLEANUP on) sample' END,
       'CALL pg_temp.delete_runs()', 'CALL pg_temp.compare_ends()', 'CALL pg_temp.compare()',
       'DROP TABLE sample, probes, ends'
FROM generate_series(:first, :first + :seeds - 1) seed \gexec

SELECT sum(rows) > 20 * :seeds AS had_summaries FROM tally WHERE form = 'summaries';
SELECT form, sum(rows) > 0 AS found_rows FROM tally
WHERE form ~ 'plain|only|bitmap|ends' GROUP BY form ORDER BY form;
DROP TYPE random_mood;
