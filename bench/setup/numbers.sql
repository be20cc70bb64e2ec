-- :rows int4 keys in random order, in rows with :padding more bytes, and :probes
-- of the keys in another order.
CREATE TABLE numbers AS
SELECT hashint4(n) AS number, n AS position, repeat('x', :padding) AS padding
FROM (SELECT generate_series(1, :rows) AS n) positions;

CREATE TABLE probes AS
SELECT hashint4(1 + (hashint4(-n) & 2147483647) % :rows) AS number
FROM generate_series(1, :probes) n;

VACUUM (FREEZE, ANALYZE) numbers, probes;
