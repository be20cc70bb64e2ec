\set id random(1, 20)
UPDATE counters SET hits = hits + 1 WHERE id = :id;
