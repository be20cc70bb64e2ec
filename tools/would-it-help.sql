-- Would killidx help?  This lists the btree indexes of the current database whose
-- scans read many dead entries, the worst first.  It reads only statistics, locks no
-- table, works on a standby, and needs neither the extension nor a superuser:
--
--     psql -f tools/would-it-help.sql DATABASE
--
-- As with any query, first set search_path to pg_catalog if roles that you do not
-- trust can create functions in a schema on yours.
--
-- The view killidx_candidates is built from this query, and docs/reference.md
-- describes both.
WITH tables AS (
    -- A standby counts its own reads, but none of the changes that it replays.
    SELECT relid AS tbl, c.relpages AS pages, greatest(c.reltuples, 1) AS tuples,
           seq_scan, seq_tup_read, n_tup_upd AS updates, n_tup_del AS deletes,
           n_tup_ins AS inserts, idx_tup_fetch AS all_fetched,
           -- The rows that bitmap scans fetch are counted for the table, not the index.
           pg_stat_get_tuples_fetched(relid) AS bitmap_rows,
           pg_stat_get_blocks_fetched(relid) AS heap_visits,
           vacuum_count + autovacuum_count AS vacuums,
           analyze_count + autoanalyze_count AS analyses,
           -- A HOT update neither adds an entry nor leaves a dead one.
           n_tup_ins + n_tup_upd - n_tup_hot_upd AS additions,
           CASE WHEN NOT on_standby THEN n_dead_tup END AS dead,
           CASE WHEN NOT on_standby
                THEN greatest(n_tup_del + n_tup_upd - n_tup_hot_upd, n_dead_tup) END AS churn,
           on_standby
    FROM pg_stat_user_tables
    JOIN pg_class c ON c.oid = relid
    JOIN pg_am am ON am.oid = c.relam,
         pg_is_in_recovery() on_standby
    WHERE am.amname = 'heap' AND c.relpersistence <> 't'
), btrees AS (
    SELECT tables.*, indexrelid AS leaf, indisunique OR indisexclusion AS is_key,
           c.relpages AS index_pages, greatest(c.reltuples, 0)::numeric AS live,
           idx_scan::numeric AS scans, idx_tup_read AS returned, s.idx_tup_fetch AS fetched,
           sum(idx_tup_read) OVER (PARTITION BY tbl) AS all_returned,
           indisunique AND indpred IS NULL AND row_number() OVER (
               PARTITION BY tbl
               ORDER BY indisunique AND indpred IS NULL DESC, idx_scan DESC, indisprimary DESC,
                        indexrelid) = 1 AS is_main_key
    FROM tables
    JOIN pg_index ON indrelid = tbl
    JOIN pg_stat_user_indexes s USING (indexrelid)
    JOIN pg_class c ON c.oid = indexrelid
    JOIN pg_am am ON am.oid = c.relam
    WHERE am.amname = 'btree' AND indisvalid
), index_reads AS (
    -- The server does not count dead entries, so they are estimated in two parts:
    -- those that were returned and led to no row, and those that were already marked
    -- dead and cost only the index pages that hold them.  least() ignores nulls.
    SELECT btrees.*, read_visits, returned + unexplained AS entries,
           greatest(0, least(returned - fetched - bitmap_rows, scans * churn, not_index_only))
           + least(unexplained, scans * greatest(0, dead, churn / (1 + vacuums))) AS wasted
    FROM btrees,
    LATERAL (SELECT heap_visits - CASE
        -- Without a count of dead rows, only visits that nothing else explains are believed.
        WHEN on_standby THEN all_fetched + seq_scan * pages
        -- Each change visits a heap page, and so does each insert outside a bulk load.
        WHEN heap_visits >= updates + deletes + inserts THEN updates + deletes + inserts
        ELSE updates + deletes END
    ) heap (read_visits),
    LATERAL (SELECT
        -- An index-only scan also returns entries that lead to no fetch, but no more
        -- than the index has.  Short of that, an entry may have been dead only if there
        -- was a heap visit for it, and a page holds fewer than 300 rows.  Where most
        -- scans fetch nothing, only the dead rows that are still there are believed.
        greatest(least(returned - scans * live, CASE WHEN on_standby THEN 300 * heap_visits END),
                 least(300 * read_visits, CASE WHEN 2 * fetched < scans THEN scans * dead END)),
        -- The visits of index pages beyond those for descents, for the entries returned
        -- and for VACUUM, at 100 entries each.
        100 * greatest(0, index_visits - 6 * (scans + additions) - returned / 20
                          - 4 * (1 + vacuums) * index_pages)
        FROM pg_stat_get_blocks_fetched(leaf) index_visits
    ) bounds (not_index_only, unexplained)
    WHERE scans > 0
), harm AS (
    SELECT leaf, tbl, wasted,
           format('each scan reads about %s dead entries', round(wasted / scans)) AS reason
    FROM index_reads
    -- A small share may be the live entries of index-only scans.  It is believed only
    -- while an old transaction keeps that many dead rows from being marked.
    WHERE (wasted >= entries / 3 OR least(wasted, scans * coalesce(dead, 0)) >= entries / 10
           AND EXISTS (
               SELECT FROM pg_stat_activity
               WHERE datname = current_database() AND usesysid IS NOT NULL
                 AND pid <> pg_backend_pid() AND (age(backend_xmin) > 0 OR age(backend_xid) > 1)
                 AND (state = 'active' AND xact_start > now() - interval '1 s') IS NOT TRUE))
      -- A killidx beside a key makes each change dearer, and earns that only if a dead
      -- entry is read several times.  Short scans must also show a heap visit for each
      -- dead entry, and more of those than writers that compete for a row would leave.
      AND CASE WHEN wasted >= 10 * scans THEN NOT is_key OR on_standby OR wasted >= 5 * churn
               ELSE wasted >= 5 * churn AND wasted >= 3 * (updates + deletes) AND NOT on_standby
                    AND 2 * fetched >= scans AND read_visits >= wasted END
    UNION ALL
    -- A few hot rows are read sequentially, by plans that were made while they took one
    -- page.  Take 4 visits for a change, 4 rows to a live page and 50 to a dead one.
    -- Competing writers add visits too, but their old versions do not pile up.
    SELECT leaf, tbl, least(50 * excess, seq_scan::numeric * updates),
           format('each sequential scan of its hot rows reads about %s pages of old versions',
                  round(excess / seq_scan))
    FROM btrees,
    LATERAL (SELECT heap_visits - 4 * (updates + deletes + inserts) - all_returned - seq_scan
                    - seq_tup_read / 4 - (3 * vacuums + analyses) * pages) heap (excess)
    WHERE is_main_key AND seq_scan > 0 AND excess >= 3 * seq_scan
      AND updates >= 100 * greatest(tuples, inserts) AND dead >= 1000
), summed AS (
    -- A partitioned index is switched whole, and described by its worst partition.
    SELECT DISTINCT ON (root) root, leaf, tbl, reason, sum(wasted) OVER whole AS all_wasted,
           array_agg(leaf::regclass) FILTER (WHERE leaf <> root) OVER whole AS partitions
    FROM harm, coalesce(pg_partition_root(leaf)::oid, leaf) root
    WINDOW whole AS (PARTITION BY root)
    ORDER BY root, wasted DESC, leaf
)
SELECT root::regclass AS index, indrelid::regclass AS table_name,
       concat(CASE WHEN root <> leaf THEN format('in partition %s, ', tbl::regclass) END,
              reason) AS reason,
       all_wasted::bigint AS wasted_reads, partitions
FROM summed JOIN pg_index ON indexrelid = root
WHERE all_wasted >= 10000
ORDER BY all_wasted DESC, root;
