-- The comment in each statement gives its name, and the table that it searches.
\set account random(1, 1000)
\set hot random(1, 20)
INSERT /* enqueue jobs */ INTO jobs (account) SELECT :account::int FROM generate_series(1, 5);
DELETE /* claim jobs */ FROM jobs
WHERE id IN (SELECT id FROM jobs ORDER BY run_at, id LIMIT 5 FOR UPDATE SKIP LOCKED);
INSERT /* upsert counters */ INTO counters VALUES (:hot, 1)
ON CONFLICT (id) DO UPDATE SET hits = counters.hits + 1;
UPDATE /* heartbeat workers */ workers SET seen_at = now() WHERE id = :hot;
SELECT /* stalest workers */ id FROM workers ORDER BY seen_at LIMIT 1;
INSERT /* place orders */ INTO orders (account) VALUES (:account);
UPDATE /* finish orders */ orders SET status = 'done'
WHERE id = (SELECT id FROM orders WHERE status = 'pending' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);
INSERT /* log events */ INTO events DEFAULT VALUES;
DELETE /* retention events */ FROM events WHERE created_at < now() - :keep::int * interval '1 s';
