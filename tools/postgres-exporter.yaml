# Queries for Prometheus's postgres_exporter: see docs/operations.md.

killidx_problem:
  query: |
    SELECT index::text, problem, 1 AS present FROM (
        WITH killidx AS (
            SELECT i.indexrelid::regclass AS index, i.indisvalid, t.*,
                   (to_jsonb(t) ->> 'last_seq_scan')::timestamptz AS last_read    -- null on 15
            FROM pg_index i
            JOIN pg_class c ON c.oid = i.indexrelid
            JOIN pg_am am ON am.oid = c.relam
            JOIN pg_stat_all_tables t ON t.relid = i.indrelid
            WHERE am.amname = 'killidx' AND c.relpersistence <> 't'
        )
        SELECT index, 'invalid index' AS problem
        FROM killidx
        WHERE NOT indisvalid
          AND NOT EXISTS (SELECT FROM pg_stat_progress_create_index p WHERE p.relid = killidx.relid)
        UNION ALL
        SELECT index, 'table is mostly dead rows'
        FROM killidx
        WHERE n_dead_tup > greatest(100000, n_live_tup)
        UNION ALL
        SELECT index, 'dead rows are read sequentially'
        FROM killidx
        WHERE n_dead_tup > greatest(10000, n_live_tup) AND seq_scan >= 5
          AND coalesce(last_read > now() - interval '5 min', seq_scan > idx_scan / 100)
        UNION ALL
        SELECT index, CASE wasted_reads WHEN 0 THEN 'switch is unfinished' ELSE 'btree should be switched' END
        FROM killidx_candidates
    ) problems
  metrics:
    - index:
        usage: LABEL
        description: The index
    - problem:
        usage: LABEL
        description: What is wrong
    - present:
        usage: GAUGE
        description: 1 for each row of the manual's alert query

killidx:
  query: |
    SELECT index::text, entries_marked, entries_retired, entries_removed, pages_merged,
           entries_skipped, entries_read_for_old_snapshot, vacuums
    FROM killidx_activity WHERE entries_marked IS NOT NULL
  metrics:
    - index:
        usage: LABEL
        description: The killidx
    - entries_marked:
        usage: COUNTER
        description: Entries marked dead
    - entries_retired:
        usage: COUNTER
        description: Entries retired while an older snapshot might need them
    - entries_removed:
        usage: COUNTER
        description: Entries removed outside VACUUM
    - pages_merged:
        usage: COUNTER
        description: Pages freed
    - entries_skipped:
        usage: COUNTER
        description: Marked entries that scans passed over
    - entries_read_for_old_snapshot:
        usage: COUNTER
        description: Marked entries that scans had to read, since their snapshots were too old
    - vacuums:
        usage: COUNTER
        description: Runs of VACUUM that the cleaner started and finished
