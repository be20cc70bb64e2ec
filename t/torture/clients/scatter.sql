\set seed random(1, 2000000000)
SELECT replace_scattered_rows(:seed);
SELECT check_scattered(:seed);
\sleep 500 ms
SELECT killidx_verify('scattered_index', true) WHERE :seed % 4 = 0;
