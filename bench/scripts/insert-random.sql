INSERT INTO fifo (id) SELECT 1 + random() * 1e15 FROM generate_series(1, 10);
