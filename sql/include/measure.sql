-- Functions for counting what a statement costs.  They last until the session ends.
\ir plans.sql

SET max_parallel_workers_per_gather = 0;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

-- Runs a query, whose plan must match the pattern, and adds up its nodes.
CREATE FUNCTION pg_temp.run(query text, pattern text DEFAULT 'Index.* Scan',
                            OUT rows bigint, OUT buffers bigint, OUT wal_records bigint)
LANGUAGE plpgsql AS $$
DECLARE
    top jsonb;
BEGIN
    IF pg_temp.plan(query) !~ pattern THEN
        RAISE 'plan does not match "%"', pattern USING DETAIL = pg_temp.plan(query);
    END IF;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, WAL, TIMING OFF, FORMAT JSON) ' || query INTO top;
    top := top -> 0 -> 'Plan';
    rows := (top -> 'Actual Rows')::numeric;
    wal_records := top -> 'WAL Records';
    SELECT sum((top -> counter)::bigint) INTO buffers
    FROM unnest('{Shared Hit Blocks,Shared Read Blocks,Local Hit Blocks,Local Read Blocks}'::text[])
         counter;
END
$$;

-- The cost of a query once it has been run three times.
CREATE FUNCTION pg_temp.fourth_run(query text, pattern text DEFAULT 'Index.* Scan',
                                   OUT rows bigint, OUT buffers bigint, OUT wal_records bigint)
LANGUAGE sql AS $$
    SELECT pg_temp.run(query, pattern) FROM generate_series(1, 3);
    SELECT * FROM pg_temp.run(query, pattern);
$$;

CREATE FUNCTION pg_temp.pages(relation regclass) RETURNS bigint
LANGUAGE sql AS $$
    SELECT pg_relation_size(relation) / current_setting('block_size')::integer
$$;

-- Text that does not compress.
CREATE FUNCTION pg_temp.noise(length integer, seed integer DEFAULT 0) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT left(string_agg(md5(seed || '/' || i), ''), length)
    FROM generate_series(0, length / 32) i
$$;

-- Waits until no other process, such as autovacuum, can see what has been deleted.
CREATE PROCEDURE pg_temp.await_horizon() LANGUAGE plpgsql AS $$
DECLARE
    mine xid := pg_current_xact_id()::xid;
BEGIN
    -- Without WAL the commit would be asynchronous, and so delay hint bits.
    PERFORM pg_logical_emit_message(true, '', '');
    LOOP
        COMMIT;
        EXIT WHEN NOT EXISTS (SELECT FROM pg_stat_activity
                              WHERE greatest(age(backend_xmin), age(backend_xid)) >= age(mine));
        PERFORM pg_sleep(0.01);
    END LOOP;
END
$$;
