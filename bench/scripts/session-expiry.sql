\set n random(1, 100)
UPDATE sessions SET expires_at = now() + '1 hour' WHERE id = md5(:n);
