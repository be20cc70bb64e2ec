-- A small application, on btrees alone.
CREATE TABLE accounts (id int PRIMARY KEY, name text);
INSERT INTO accounts SELECT n, md5(n::text) FROM generate_series(1, 1000) n;

CREATE TABLE jobs (
    id bigserial PRIMARY KEY,
    account int REFERENCES accounts,
    run_at timestamptz DEFAULT now(),
    payload text DEFAULT repeat('x', 100)
);
CREATE INDEX jobs_next ON jobs (run_at, id);
INSERT INTO jobs (account) SELECT generate_series(1, 100);

CREATE TABLE counters (id int PRIMARY KEY, hits bigint);

CREATE TABLE workers (id int PRIMARY KEY, seen_at timestamptz DEFAULT now());
CREATE INDEX workers_seen ON workers (seen_at);
INSERT INTO workers SELECT generate_series(1, 20);

CREATE TABLE orders (
    id bigserial PRIMARY KEY,
    account int REFERENCES accounts,
    status text DEFAULT 'pending'
);
CREATE INDEX orders_status ON orders (status, id);
INSERT INTO orders (account, status)
SELECT 1 + n % 1000, CASE WHEN n > 19980 THEN 'pending' ELSE 'done' END
FROM generate_series(1, 20000) n;

CREATE TABLE events (
    id bigserial PRIMARY KEY,
    created_at timestamptz DEFAULT now(),
    detail text DEFAULT repeat('x', 50)
);
CREATE INDEX events_age ON events (created_at);
VACUUM ANALYZE;
