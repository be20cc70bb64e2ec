-- killidx_switch_commands(); the commands are really run.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\set ECHO all
CREATE SCHEMA switch;
SET search_path = switch, public;

SET client_min_messages = error;
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE "regress_killidx Space" LOCATION '';

-- All that a switch must keep, and the method.
CREATE VIEW state AS
SELECT c.relname, am.amname,
       ROW(replace(pg_get_indexdef(c.oid), 'killidx', 'btree'), c.reltablespace,
           obj_description(c.oid, 'pg_class'), i.indisvalid, i.indisclustered, i.indisreplident,
           (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid),
           ARRAY(SELECT attstattarget FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum),
           ARRAY(SELECT refobjid FROM pg_depend WHERE objid = c.oid AND deptype = 'x'))::text AS kept
FROM pg_class c JOIN pg_am am ON am.oid = c.relam JOIN pg_index i ON i.indexrelid = c.oid
WHERE c.relnamespace = 'switch'::regnamespace;
CREATE TABLE saved AS TABLE state;
CREATE VIEW changes AS
SELECT relname, saved.amname AS was, state.amname AS is, saved.kept = state.kept AS kept
FROM saved FULL JOIN state USING (relname) ORDER BY relname COLLATE "C";
\set save 'TRUNCATE saved; INSERT INTO saved TABLE state;'

-- One index with everything on it.
CREATE TABLE "Odd ""table"" USING btree (" ("a b" text, "select" int4, c text);
INSERT INTO "Odd ""table"" USING btree (" SELECT n, n, n FROM generate_series(1, 100) n;
CREATE INDEX "Odd ""index"" ON x.y" ON "Odd ""table"" USING btree ("
    ("a b" COLLATE "POSIX" text_pattern_ops DESC NULLS LAST, (c || ' WITH (x)'))
    INCLUDE ("select") WITH (fillfactor = 70, deduplicate_items = off)
    TABLESPACE "regress_killidx Space"
    WHERE c <> ' WHERE it''s';
ALTER INDEX "Odd ""index"" ON x.y" ALTER COLUMN 2 SET STATISTICS 500;
ALTER INDEX "Odd ""index"" ON x.y" DEPENDS ON EXTENSION plpgsql;
COMMENT ON INDEX "Odd ""index"" ON x.y" IS 'it''s \ here';
:save
SELECT unnest(killidx_switch_commands('"Odd ""index"" ON x.y"', 'killidx')) \gexec
TABLE changes;
SELECT count(*) AS expression_statistics FROM pg_stats WHERE tablename = 'Odd "index" ON x.y';
SELECT killidx_switch_commands('"Odd ""index"" ON x.y"', 'killidx');
SELECT unnest(killidx_switch_commands('"Odd ""index"" ON x.y"', 'btree')) \gexec
TABLE changes;
DROP TABLE "Odd ""table"" USING btree (";

-- CLUSTER ON, names that are too long or taken, and a default tablespace.
CREATE TABLE t (a int4, b int4);
CREATE INDEX t_a ON t (a);
CREATE TABLE t_a_killidx ();
CREATE INDEX "ééééééééééééééééééééééééééééééé1" ON t (b);
ALTER TABLE t CLUSTER ON t_a;
:save
SET default_tablespace = "regress_killidx Space";
\set ECHO none
SELECT unnest(killidx_switch_commands(indexrelid, 'killidx'))
FROM pg_index WHERE indrelid = 't'::regclass \gexec
\set ECHO all
RESET default_tablespace;
SELECT was, "is", kept FROM changes;
DROP TABLE t, t_a_killidx;

-- An option that only btree has is left out.
CREATE TABLE t (a int4);
CREATE INDEX t_a ON t (a) WITH (vacuum_cleanup_index_scale_factor = 1, fillfactor = 80);
SELECT (killidx_switch_commands('t_a', 'killidx'))[1] \gexec
SELECT pg_get_indexdef('t_a_killidx'::regclass);
DROP TABLE t;

-- A btree that a constraint needs gets a killidx beside it, once.
CREATE TABLE t (id int4 PRIMARY KEY, ref int4, ex int4, pat text, EXCLUDE (ex WITH =));
CREATE UNIQUE INDEX t_ref ON t (ref);
CREATE UNIQUE INDEX t_pat ON t (pat text_pattern_ops);
CREATE TABLE referrer (ref int4 REFERENCES t (ref));
:save
SELECT unnest(killidx_switch_commands(relname::text::regclass, 'killidx'))
FROM (SELECT relname FROM saved ORDER BY 1) s \gexec
TABLE changes;
SELECT killidx_switch_commands('t_pkey', 'killidx');
INSERT INTO t VALUES (1, 1, 1, 'a'), (1, 1, 1, 'a') ON CONFLICT (pat text_pattern_ops) DO NOTHING;
SELECT unnest(killidx_switch_commands(relname::text::regclass, 'btree'))
FROM changes WHERE was IS NULL \gexec
TABLE changes;
DROP TABLE t, referrer;

-- Any other unique index is replaced only where ON CONFLICT goes on working.
CREATE TABLE t (k int4 NOT NULL);
CREATE UNIQUE INDEX t_k ON t (k) NULLS NOT DISTINCT;
ALTER TABLE t REPLICA IDENTITY USING INDEX t_k;
:save
\set ECHO none
SELECT unnest(killidx_switch_commands('t_k', 'killidx')) \gexec
\set ECHO all
SELECT ("is" = 'killidx') = :'since_18' AS replaced_if_safe, kept FROM changes WHERE relname = 't_k';
INSERT INTO t VALUES (1), (1) ON CONFLICT (k) DO NOTHING;
DROP TABLE t;

-- A unique killidx goes back on every version.
CREATE TABLE t (k int4 NOT NULL);
CREATE UNIQUE INDEX t_k ON t USING killidx (k) NULLS NOT DISTINCT;
ALTER TABLE t REPLICA IDENTITY USING INDEX t_k;
:save
SELECT unnest(killidx_switch_commands('t_k', 'btree')) \gexec
TABLE changes;
DROP TABLE t;

-- A partitioned index is switched whole, even with a foreign partition.
CREATE FOREIGN DATA WRAPPER switch_wrapper;
CREATE SERVER switch_server FOREIGN DATA WRAPPER switch_wrapper;
CREATE TABLE p (a int4, b int4) PARTITION BY LIST (a);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2) PARTITION BY HASH (b);
CREATE TABLE p20 PARTITION OF p2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE FOREIGN TABLE p3 PARTITION OF p FOR VALUES IN (3) SERVER switch_server;
CREATE INDEX p_b ON p (b, abs(a));
ALTER INDEX p_b ALTER COLUMN 2 SET STATISTICS 50;
ALTER INDEX p1_b_abs_idx ALTER COLUMN 2 SET STATISTICS -1;
ALTER INDEX p20_b_abs_idx SET TABLESPACE "regress_killidx Space";
COMMENT ON INDEX p2_b_abs_idx IS 'middle';
:save
SELECT unnest(killidx_switch_commands('p1_b_abs_idx', 'killidx'));
SELECT unnest(killidx_switch_commands('p_b', 'killidx')) \gexec
TABLE changes;
\set SHOW_CONTEXT never
SELECT killidx_switch_commands('p1_b_abs_idx', 'btree');
\set ECHO none
SELECT unnest(killidx_switch_commands('p_b', 'btree')) \gexec
\set ECHO all
TABLE changes;
DROP TABLE p;
DROP FOREIGN DATA WRAPPER switch_wrapper CASCADE;

-- A class that killidx lacks is made first.
CREATE EXTENSION citext;
CREATE TABLE t (c citext);
CREATE INDEX t_c ON t (c citext_pattern_ops);
:save
SELECT unnest(killidx_switch_commands('t_c', 'killidx')) \gexec
TABLE changes;
DROP TABLE t;

-- What cannot be switched.
CREATE TABLE t (a int4, EXCLUDE USING killidx (a WITH =));
CREATE INDEX t_hash ON t USING hash (a);
SELECT killidx_switch_commands('t_a_excl', 'btree');
SELECT killidx_switch_commands('t_a_excl', 'gist');
SELECT killidx_switch_commands('t_hash', 'killidx');
SELECT killidx_switch_commands('t', 'killidx');
SELECT killidx_switch_commands('pg_class_oid_index', 'killidx');
DROP TABLE t;

-- A finished copy is used, but another predicate under the copy's name is no copy.
CREATE TABLE t (a int4, v varchar);
CREATE INDEX t_a ON t (a) WHERE a BETWEEN 1 AND 9 AND v IN ('x', 'y');
CREATE INDEX t_a_killidx ON t USING killidx (a) WHERE a BETWEEN 1 AND 9 AND v IN ('x', 'z');
SELECT (killidx_switch_commands('t_a', 'killidx'))[1] \gexec
SELECT unnest(killidx_switch_commands('t_a', 'killidx')) \gexec
SELECT indexname, indexdef ~ 'USING killidx' AS killidx, indexdef ~ $$'y'$$ AS has_y
FROM pg_indexes WHERE schemaname = 'switch' ORDER BY 1;
DROP TABLE t;

-- The swap refuses an index that does another job, and one that has come to be needed.
CREATE TABLE t (a int4, b int4);
CREATE UNIQUE INDEX t_a ON t USING killidx (a);
SELECT (killidx_switch_commands('t_a', 'btree'))[2] AS swap \gset
CREATE UNIQUE INDEX t_a_btree ON t (b);
:swap;
DROP INDEX t_a_btree;
CREATE INDEX t_a_btree ON t (a);
:swap;
-- A migration changes the index's predicate between the build and the swap.
CREATE INDEX t_c ON t (a) WHERE b = 1;
SELECT c[1] AS build, c[2] AS swap FROM killidx_switch_commands('t_c', 'killidx') c \gset
:build;
DROP INDEX t_c;
CREATE INDEX t_c ON t (a) WHERE b = 2;
:swap;
CREATE INDEX t_b ON t (b);
SELECT c[1] AS build, c[2] AS swap FROM killidx_switch_commands('t_b', 'killidx') c \gset
:build;
CREATE VIEW needs_t_b AS SELECT 't_b'::regclass;
:swap;
DROP TABLE t CASCADE;

-- A concurrent build commits, so it must be the client's own statement.
CREATE TABLE t (a int4);
CREATE FUNCTION whole(t) RETURNS int4 IMMUTABLE RETURN $1.a;
CREATE INDEX t_row ON t (whole(t));
SELECT (killidx_switch_commands('t_row', 'killidx'))[1] AS build \gset
BEGIN;
:build;
ROLLBACK;
\set VERBOSITY sqlstate
SELECT format('DO $$ BEGIN %s; END $$', :'build') \gexec
\set VERBOSITY default
CALL killidx_internal_copy('t', 'copy', 'killidx', true, true);
CALL killidx_internal_copy('t_row', NULL, 'killidx', true, true);
:save
SELECT unnest(killidx_switch_commands('t_row', 'killidx')) \gexec
TABLE changes;
DROP TABLE t CASCADE;

-- A key too long for killidx fails the build.  The btree stays, and asking again,
-- for either method or about the failed copy itself, clears up.
CREATE TABLE t (k text);
ALTER TABLE t ALTER k SET STORAGE PLAIN;
CREATE INDEX t_k ON t (k);
INSERT INTO t VALUES (repeat('x', 2685));
:save
\set VERBOSITY sqlstate
SELECT unnest(killidx_switch_commands('t_k', 'killidx')) \gexec
\set VERBOSITY default
TABLE changes;
SELECT killidx_switch_commands('t_k', 'btree'), killidx_switch_commands('t_k_killidx', 'btree');
DELETE FROM t;
SELECT unnest(killidx_switch_commands('t_k', 'killidx')) \gexec
TABLE changes;

-- An invalid index is replaced even if it has the method already.
UPDATE pg_index SET indisvalid = false WHERE indexrelid = 't_k'::regclass;
SELECT unnest(killidx_switch_commands('t_k', 'killidx')) \gexec
TABLE changes;
DROP TABLE t;

-- The blocking form, also within a transaction.  A materialized view cannot be
-- named in LOCK.
CREATE TABLE t (id int4 PRIMARY KEY, a int4);
CREATE INDEX t_a ON t (a);
CREATE MATERIALIZED VIEW m AS TABLE t;
CREATE INDEX m_a ON m (a);
:save
BEGIN;
SET LOCAL client_min_messages = notice;
SELECT unnest(killidx_switch_commands(name::regclass, 'killidx', blocking => true))
FROM unnest('{t_a,t_pkey,m_a}'::text[]) name \gexec
COMMIT;
TABLE changes;
DROP TABLE t CASCADE;

-- A table's owner needs no other rights, and nobody else can switch its index.
CREATE ROLE regress_killidx_switch;
GRANT ALL ON SCHEMA switch TO regress_killidx_switch;
CREATE TABLE theirs (a int4);
CREATE INDEX theirs_a ON theirs (a);
SET ROLE regress_killidx_switch;
CREATE TABLE t (a int4);
CREATE INDEX t_a ON t (a);
CREATE TEMP TABLE scratch (a int4);
CREATE INDEX scratch_a ON scratch (a);
\set VERBOSITY sqlstate
\set ECHO none
SELECT unnest(killidx_switch_commands(name::regclass, 'killidx', blocking))
FROM (VALUES ('t_a', true), ('scratch_a', false), ('theirs_a', false)) v (name, blocking) \gexec
\set ECHO all
\set VERBOSITY default
SELECT indexname, indexdef ~ 'USING killidx' AS killidx FROM pg_indexes
WHERE tablename IN ('t', 'scratch', 'theirs') AND schemaname ~ '^(switch|pg_temp)' ORDER BY 1;
RESET ROLE;
DROP OWNED BY regress_killidx_switch;
DROP ROLE regress_killidx_switch;

DROP SCHEMA switch CASCADE;
DROP TABLESPACE "regress_killidx Space";
