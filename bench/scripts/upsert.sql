\set id random(1, 20)
INSERT INTO limits VALUES (:id, 1) ON CONFLICT (id) DO UPDATE SET hits = limits.hits + 1;
