\set format random(1, 2)
SET killidx.test_format = :format;
SET deadlock_timeout = '1min';
REINDEX INDEX CONCURRENTLY rebuilt_index;
SELECT killidx_verify('rebuilt_index', true);
CREATE INDEX CONCURRENTLY rebuilt_extra ON rebuilt USING killidx (pad, a, b);
SELECT killidx_verify('rebuilt_extra', true);
DROP INDEX CONCURRENTLY rebuilt_extra;
VACUUM rebuilt;
