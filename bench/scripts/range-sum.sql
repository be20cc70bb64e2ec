\set aid random_exponential(1, 100000 * :scale, 3.0)
SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :aid AND :aid + 2000;
