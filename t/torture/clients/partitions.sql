\set seed random(1, 2000000000)
SELECT churn_partitions(:seed);
