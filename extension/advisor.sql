
--
-- The advisor
--

CREATE OR REPLACE VIEW @extschema@.killidx_candidates AS
WITH harmed AS MATERIALIZED (
@would-it-help@
), wanted AS MATERIALIZED (
    -- A killidx with the same definition does the btree's work already, unless it
    -- is the copy that an unfinished switch has made.
    SELECT index, table_name, wasted_reads,
           concat_ws('; ', reason, 'the btree stays, since ' || obstacle) AS reason
    FROM harmed, @extschema@.killidx_internal_obstacle(index) obstacle
    WHERE @extschema@.killidx_internal_left_by(index) IS NULL
      AND EXISTS (
          SELECT FROM unnest(coalesce(partitions, ARRAY[index])) leaf
          WHERE NOT EXISTS (
                    SELECT FROM @extschema@.killidx_internal_twins(leaf, 'killidx'::text)
                    WHERE indisvalid)
             OR obstacle IS NULL AND EXISTS (
                    SELECT FROM @extschema@.killidx_internal_names(leaf, 'killidx'::text)
                    WHERE holder IS NOT NULL))
), leftovers AS MATERIALIZED (
    -- A copy that is still being built is invalid too.  Anyone can see the
    -- builder's process and its locks, though not what it is building.
    SELECT c.oid::regclass AS index, indrelid::regclass AS table_name,
           @extschema@.killidx_internal_left_by(c.oid::regclass) AS original
    FROM pg_class c JOIN pg_index ON indexrelid = c.oid
    WHERE (NOT indisvalid OR relname ~ '_switched_out[0-9]*$') AND relpersistence <> 't'
      AND NOT EXISTS (SELECT FROM pg_stat_progress_create_index JOIN pg_locks USING (pid)
                      WHERE relation = indrelid)
), listed AS MATERIALIZED (
    TABLE wanted
    UNION ALL
    -- The commands for a wanted index drop its leftovers.
    SELECT index, table_name, 0, format('an unfinished switch of %s has left it behind', original)
    FROM leftovers
    WHERE original IS NOT NULL
      AND coalesce(pg_partition_root(original), original) NOT IN (SELECT index FROM wanted)
)
SELECT index, table_name, reason COLLATE "default", commands, wasted_reads
FROM listed, @extschema@.killidx_internal_commands(index, 'killidx'::text, false)
WHERE commands <> '{}'
ORDER BY wasted_reads DESC, index;
COMMENT ON VIEW @extschema@.killidx_candidates IS
    'btree indexes whose scans read many dead entries, the worst first, and what switches have left behind';
