\set seed random(1, 2000000000)
SELECT write_if_room(:seed);
