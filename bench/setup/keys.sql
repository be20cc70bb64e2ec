-- :rows rows with a key of each kind, and :probes of them in random order.
CREATE TABLE keys AS
SELECT n AS number,
       n * 1000003::int8 AS id,
       timestamptz '2020-01-01 00:00+00' + n * interval '1.37 s' AS at,
       md5(n::text)::uuid AS uuid,
       ('user-' || left(md5(n::text), 16)) COLLATE "C" AS name,
       n % 100 AS tenant,
       hashint4(n) AS shuffled
FROM (SELECT generate_series(1, :rows) AS n) numbers;

CREATE TABLE probes AS
SELECT * FROM keys WHERE number % (:rows / :probes) = 0 ORDER BY shuffled;

VACUUM (FREEZE, ANALYZE) keys, probes;
