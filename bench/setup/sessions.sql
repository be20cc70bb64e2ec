-- 10,000 sessions.  Their expiry time is indexed, so no change of it is HOT.
CREATE TABLE users (id int PRIMARY KEY);
CREATE TABLE sessions (id text PRIMARY KEY, user_id int REFERENCES users, expires_at timestamptz, data text);
CREATE INDEX ON sessions (expires_at);
INSERT INTO users SELECT generate_series(1, 10000);
INSERT INTO sessions SELECT md5(id::text), id, now(), repeat('x', 50) FROM users;
VACUUM ANALYZE users, sessions;
