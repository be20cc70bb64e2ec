INSERT INTO fifo SELECT FROM generate_series(1, 10);
