\set seed random(1, 2000000000)
SELECT check_scattered(:seed);
