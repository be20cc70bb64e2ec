-- A rate limiter, whose 20 rows are written only by upserts.
CREATE TABLE limits (id int PRIMARY KEY, hits int8);
INSERT INTO limits SELECT generate_series(1, 20), 0;
VACUUM ANALYZE limits;
