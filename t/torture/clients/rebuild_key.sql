SELECT one_of('hot_keys_pkey', 'hot_keys_beside') AS index \gset
SET deadlock_timeout = '1min';
REINDEX INDEX CONCURRENTLY :index;
VACUUM ANALYZE hot_keys;
