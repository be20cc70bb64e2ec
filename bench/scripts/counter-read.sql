\set id random(1, 20)
SELECT hits FROM counters WHERE id = :id;
