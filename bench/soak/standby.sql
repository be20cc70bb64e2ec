-- The comment in each statement gives its name, and the table that it searches.
\set hot random(1, 20)
SELECT /* standby-oldest jobs */ min(run_at) FROM jobs;
SELECT /* standby-pending orders */ count(*) FROM orders WHERE status = 'pending';
SELECT /* standby-read counters */ hits FROM counters WHERE id = :hot;
