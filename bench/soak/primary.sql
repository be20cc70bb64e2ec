-- The comment in each statement gives its name, and the table and first column of
-- the index that matters to it.
\set account random(1, 1000)
\set hot random(1, 20)
INSERT /* enqueue jobs run_at */ INTO jobs (account) SELECT :account::int FROM generate_series(1, 5);
DELETE /* claim jobs run_at */ FROM jobs
WHERE id IN (SELECT id FROM jobs ORDER BY run_at, id LIMIT 5 FOR UPDATE SKIP LOCKED);
INSERT /* upsert counters id */ INTO counters VALUES (:hot, 1)
ON CONFLICT (id) DO UPDATE SET hits = counters.hits + 1;
UPDATE /* heartbeat workers id */ workers SET seen_at = now() WHERE id = :hot;
SELECT /* stalest workers seen_at */ id FROM workers ORDER BY seen_at LIMIT 1;
INSERT /* place orders status */ INTO orders (account) VALUES (:account);
UPDATE /* finish orders status */ orders SET status = 'done'
WHERE id = (SELECT id FROM orders WHERE status = 'pending' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);
INSERT /* log events created_at */ INTO events DEFAULT VALUES;
DELETE /* retention events created_at */ FROM events WHERE created_at < now() - :keep::int * interval '1 s';
