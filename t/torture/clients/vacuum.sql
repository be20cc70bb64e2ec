\set pause random(0, 150)
\set block random(0, 30)
SELECT lasting_table() AS tbl, one_of('on', 'auto') AS cleanup \gset
SET killidx.stop_after = :block;
SET killidx.stop_at = 'vacuum-before-block';
VACUUM (TRUNCATE false, INDEX_CLEANUP :cleanup) :tbl;
\sleep :pause ms
