-- Would killidx help?  This lists the btree indexes of the current database whose
-- scans read many dead entries, the worst first.  It only reads statistics, locks
-- no table, and needs neither the extension nor a superuser:
--
--     psql -f tools/would-it-help.sql DATABASE
--
-- The view killidx_candidates is built from this query.
WITH counters AS (
    -- The statistics of each btree that has been scanned, and of its table.
    SELECT i.indexrelid::regclass AS leaf, i.indrelid::regclass AS tbl,
           i.indisunique OR i.indisexclusion AS stays,
           s.idx_scan::numeric AS scans, s.idx_tup_read AS returned, s.idx_tup_fetch AS fetched,
           -- The rows that bitmap scans fetch are counted for the table, not the index.
           pg_stat_get_tuples_fetched(i.indrelid) AS bitmap_rows,
           pg_stat_get_blocks_fetched(i.indexrelid) AS index_visits,
           pg_stat_get_blocks_fetched(i.indrelid) AS heap_visits,
           c.relpages AS index_pages, greatest(c.reltuples, 0)::numeric AS live,
           t.n_dead_tup AS dead, t.n_tup_ins AS inserts, t.n_tup_upd + t.n_tup_del AS changes,
           -- A HOT update neither adds an entry nor leaves a dead one.
           t.n_tup_ins + t.n_tup_upd - t.n_tup_hot_upd AS additions,
           greatest(t.n_tup_del + t.n_tup_upd - t.n_tup_hot_upd, t.n_dead_tup) AS churn,
           t.vacuum_count + t.autovacuum_count AS vacuums
    FROM pg_index i
    JOIN pg_class c ON c.oid = i.indexrelid
    JOIN pg_am am ON am.oid = c.relam
    JOIN pg_class heap ON heap.oid = i.indrelid
    JOIN pg_am heap_am ON heap_am.oid = heap.relam
    JOIN pg_stat_user_tables t ON t.relid = i.indrelid
    JOIN pg_stat_user_indexes s ON s.indexrelid = i.indexrelid
    WHERE am.amname = 'btree' AND heap_am.amname = 'heap' AND c.relkind = 'i'
      AND c.relpersistence <> 't' AND i.indisvalid AND s.idx_scan > 0
), reads AS (
    SELECT leaf, tbl, stays, scans, churn, returned + unexplained AS entries,
           greatest(0, least(returned - fetched - bitmap_rows, scans * churn, not_index_only))
           + least(unexplained, scans * greatest(dead, churn / (1 + vacuums))) AS wasted
    FROM counters,
    LATERAL (SELECT
        heap_visits - changes - CASE WHEN heap_visits >= changes + inserts THEN inserts ELSE 0 END
    ) heap (read_visits),
    LATERAL (SELECT
        greatest(returned - scans * live,
                 least(300 * read_visits, CASE WHEN 2 * fetched < scans THEN scans * dead END)),
        100 * greatest(0, index_visits - 6 * (scans + additions) - returned / 20
                          - 4 * (1 + vacuums) * index_pages)
    ) bounds (not_index_only, unexplained)
), harmed AS (
    SELECT DISTINCT ON (root) root, leaf, tbl, stays, scans, wasted,
           sum(wasted) OVER whole AS all_wasted, sum(churn) OVER whole AS all_churn
    FROM reads, coalesce(pg_partition_root(leaf), leaf) root
    WHERE wasted >= greatest(10 * scans, entries / 3)
    WINDOW whole AS (PARTITION BY root)
    ORDER BY root, wasted DESC, leaf
)
SELECT root AS index, indrelid::regclass AS table_name,
       concat(CASE WHEN root <> leaf THEN format('in partition %s, ', tbl) END,
              format('each scan reads about %s dead entries', round(wasted / scans))) AS reason,
       all_wasted::bigint AS wasted_reads
FROM harmed JOIN pg_index ON indexrelid = root
WHERE all_wasted >= 10000 AND (NOT stays OR all_wasted >= 10 * all_churn)
ORDER BY all_wasted DESC, root;
