\set pause random(0, 150)
\set block random(0, 30)
SELECT lasting_table() AS tbl, one_of('on', 'auto') AS cleanup \gset
-- This logs whom we cancel when we wait for the table's lock.
SET log_min_messages = debug1;
SET killidx.stop_after = :block;
SET killidx.stop_at = 'vacuum-before-block';
VACUUM (TRUNCATE false, INDEX_CLEANUP :cleanup) :tbl;
\sleep :pause ms
