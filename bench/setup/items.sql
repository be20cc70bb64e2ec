-- :rows rows for random updates of "score".
CREATE TABLE items (id int PRIMARY KEY, score int, payload text);
INSERT INTO items
SELECT n, hashint4(n) & 1073741823, repeat('x', 40)
FROM (SELECT generate_series(1, :rows) AS n) numbers;
VACUUM (FREEZE, ANALYZE) items;
