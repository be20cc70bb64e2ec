-- The comment in each statement gives its name, and the table and first column of
-- the index that matters to it.
\set hot random(1, 20)
SELECT /* standby-oldest jobs run_at */ min(run_at) FROM jobs;
SELECT /* standby-pending orders status */ count(*) FROM orders WHERE status = 'pending';
SELECT /* standby-read counters id */ hits FROM counters WHERE id = :hot;
