-- A larger table whose keys are unrelated to its order, so that a bitmap scan
-- checks its deleted rows in one pass over the heap.  Autovacuum never finds it
-- due, which leaves its VACUUM to the cleaner.
CREATE TABLE scattered (a int, pad text DEFAULT repeat('x', 150))
    WITH (autovacuum_vacuum_threshold = 1000000000,
          autovacuum_vacuum_insert_threshold = -1);
INSERT INTO scattered SELECT pick(1000000) FROM generate_series(1, 8000);
CREATE INDEX scattered_index ON scattered USING killidx (a);
CREATE UNLOGGED SEQUENCE postponed_checks;

-- New rows take old keys, so that a mark on a reused TID could hit a live entry.
CREATE FUNCTION replace_scattered_rows(seed int) RETURNS void BEGIN ATOMIC
    SELECT prepare_action(seed), plan_with('Seq Scan');
    WITH gone AS (DELETE FROM scattered WHERE pick(4) = 0 RETURNING a)
    INSERT INTO scattered SELECT a FROM gone ORDER BY random();
END;

-- The scan pauses between its pass and its marks, or now and then fails there,
-- which is how we know that it gets so far.
CREATE FUNCTION check_scattered(seed int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM prepare_action(seed);
    PERFORM set_config('killidx.stop_after', '0', true),
        set_config('killidx.stop_at', 'postponed-before-marks', true),
        set_config('killidx.stop_action', one_of('wait', 'wait', 'error'), true);
    PERFORM compare('Bitmap Index Scan', format(
        'SELECT sum(hashtid(ctid)) FROM scattered WHERE a >= %s', pick(300000)));
EXCEPTION WHEN internal_error THEN
    IF SQLERRM NOT LIKE 'injected failure%' THEN
        RAISE;
    END IF;
    PERFORM nextval('postponed_checks');
END $$;
