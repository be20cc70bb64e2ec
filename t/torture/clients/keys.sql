\set seed random(1, 2000000000)
SELECT hammer_hot_keys(:seed);
