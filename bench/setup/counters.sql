-- 20 counters, on one page.
CREATE TABLE counters (id int NOT NULL, hits int8);
INSERT INTO counters SELECT generate_series(1, 20), 0;
VACUUM ANALYZE counters;
