# A scan notes dead entries, and marks them only when it leaves their leaf.
# Whatever happens to the leaf in between, no mark is lost or lands on a live row.

setup
{
    CREATE TABLE t (id int4, note text) WITH (autovacuum_enabled = off);
    INSERT INTO t SELECT 10 * i, 'old' FROM generate_series(1, 12) i;
    CREATE INDEX t_id ON t USING killidx (id);
}
teardown { DROP TABLE t; }

session reader
setup           { SET enable_seqscan = off; SET enable_bitmapscan = off; SET killidx.reclaim = off; }
step r_open     { BEGIN; DECLARE c CURSOR FOR SELECT * FROM t ORDER BY id; FETCH c; }
step r_close    { COMMIT; }
step r_marks    { SELECT entries, dead_entries, leaf_pages > 1 AS split FROM killidx_stats('t_id'); }
step r_scan     { SELECT * FROM t WHERE id <= 60 ORDER BY id; }
step r_verify   { SELECT killidx_verify('t_id', true); }

session writer
setup           { SET enable_indexscan = off; SET enable_bitmapscan = off;
                  SET killidx.kill_tuples = off; SET killidx.retire = off; }
step w_unlogged { ALTER TABLE t SET UNLOGGED; }
step w_delete   { DELETE FROM t WHERE id <= 50; }
# Waits until nobody, autovacuum included, can see the deleted rows.  The message
# makes the commit synchronous, or it would delay the hint bits that the server goes by.
step w_await    { DO $$ DECLARE mine xid := pg_current_xact_id()::xid; BEGIN
                  PERFORM pg_logical_emit_message(true, '', ''); LOOP COMMIT;
                      EXIT WHEN NOT EXISTS (SELECT FROM pg_stat_activity WHERE age(backend_xmin) >= age(mine));
                  END LOOP; END $$; }
step w_insert   { INSERT INTO t VALUES (5, 'new'), (25, 'new'); }
step w_split    { INSERT INTO t SELECT 25 FROM generate_series(1, 3000); }
# The cursor pins the heap page of its current row, so the dead rows have their own.
step w_spread   { TRUNCATE t;
                  INSERT INTO t SELECT 10 * i, 'old' FROM generate_series(1, 5) i;
                  INSERT INTO t SELECT 1000, 'old' FROM generate_series(1, 221);
                  INSERT INTO t VALUES (60, 'old'); }
step w_vacuum   { VACUUM (INDEX_CLEANUP on) t; }

session newcomer
step n_reuse    { INSERT INTO t SELECT 10 * i, 'new' FROM generate_series(1, 5) i RETURNING ctid, id; }

permutation w_delete w_await r_open w_insert r_close r_marks r_verify
permutation w_delete w_await r_open w_split r_close r_marks r_verify

# The same keys come back with the same TIDs.
permutation w_spread w_delete w_await r_open w_vacuum n_reuse r_close r_marks r_scan r_verify
permutation w_unlogged w_spread w_delete w_await r_open w_vacuum n_reuse r_close r_marks r_scan r_verify
