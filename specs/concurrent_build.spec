# A concurrent build gives each row one entry, though rows change while it waits
# between its phases.  t/042_concurrent_build.pl covers entries that are marked
# during the last phase, which no lock can hold up.

setup
{
    CREATE TABLE t (id int4, version int4) WITH (autovacuum_enabled = off);
    INSERT INTO t SELECT i, 0 FROM generate_series(1, 2000) i;
    CREATE INDEX t_no_hot ON t (version);
}
teardown { DROP TABLE t; }

session builder
setup          { SET enable_seqscan = off; SET client_min_messages = error; }
step b_create  { CREATE UNIQUE INDEX CONCURRENTLY t_id ON t USING killidx (id); }
step b_reindex { REINDEX INDEX CONCURRENTLY t_id; }
step b_check   { SELECT count(*), count(DISTINCT id) AS ids, killidx_verify('t_id', true)
                 FROM t WHERE id > 0; }

# Each open transaction holds the build up for one phase.
session first
step f_begin   { BEGIN; LOCK t IN ROW EXCLUSIVE MODE; }
step f_commit  { COMMIT; }

session second
step s_begin   { BEGIN; LOCK t IN ROW EXCLUSIVE MODE; }
step s_commit  { COMMIT; }

session writer
step w_update  { UPDATE t SET version = version + 1 WHERE id % 4 > 0; }

permutation f_begin b_create s_begin w_update f_commit w_update w_update s_commit b_check
permutation b_create f_begin b_reindex s_begin w_update f_commit w_update w_update s_commit b_check
