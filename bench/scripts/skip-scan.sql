\set tenant random(0, 99)
SELECT count(*) FROM keys WHERE tenant = :tenant;
