-- Types from other extensions, before and after killidx_sync_opclasses().
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\set ECHO all
CREATE SCHEMA sync;
SET search_path = sync, public;

CREATE EXTENSION citext;

-- A type that, like hstore, casts to no other.
SET client_min_messages = warning;
CREATE TYPE tag;
CREATE FUNCTION tag_in(cstring) RETURNS tag LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
CREATE FUNCTION tag_out(tag) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE tag (INPUT = tag_in, OUTPUT = tag_out, LIKE = int4);
CREATE FUNCTION tag_cmp(tag, tag) RETURNS int4 LANGUAGE internal IMMUTABLE STRICT AS 'btint4cmp';
SELECT format('CREATE FUNCTION tag_%s(tag, tag) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS %L',
              name, 'int4' || name),
       format('CREATE OPERATOR %s (FUNCTION = tag_%s, LEFTARG = tag, RIGHTARG = tag)', symbol, name)
FROM unnest('{lt,le,eq,ge,gt}'::text[], '{<,<=,=,>=,>}'::text[]) o (name, symbol) \gexec
CREATE OPERATOR CLASS "Tag ""ops""" DEFAULT FOR TYPE tag USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 tag_cmp(tag, tag);
RESET client_min_messages;

CREATE DOMAIN email AS citext;
CREATE TABLE t (c citext, e email, g tag, v varchar(9), p point);
INSERT INTO t SELECT w, w, n::text::tag, w
FROM generate_series(1, 500) n, concat(CASE n % 2 WHEN 0 THEN 'a' ELSE 'A' END, n / 2) w;
CREATE TABLE parent (c citext) PARTITION BY LIST (c);

-- Each of these points to the cure.
CREATE INDEX ON t USING killidx (g);
CREATE INDEX CONCURRENTLY ON t USING killidx (v, g);
CREATE INDEX ON t USING killidx (c);
CREATE INDEX ON t USING killidx (e);
CREATE INDEX ON t USING killidx (c citext_pattern_ops);
CREATE INDEX ON t USING killidx ((v::citext));
CREATE INDEX ON parent USING killidx (c);
ALTER TABLE t ADD EXCLUDE USING killidx (c WITH OPERATOR(pg_catalog.=));

-- A dump would omit this class, as the default, so naming it proves nothing.
CREATE INDEX ON t USING killidx (c text_ops);

-- Other mistakes get the server's own errors.
CREATE INDEX ON t USING killidx (p);
\set VERBOSITY sqlstate
CREATE INDEX ON t USING killidx (missing);
\set VERBOSITY default
CREATE INDEX ON t USING killidx (v missing_ops);
CREATE INDEX ON missing USING killidx (v);

-- These are plainly meant.
CREATE INDEX ON t USING killidx (c text_pattern_ops);
CREATE INDEX ON t USING killidx ((c::text));
CREATE INDEX ON t USING killidx (v) INCLUDE (c, g);

-- Only a superuser may sync, and the caller's search_path plays no part.
CREATE ROLE regress_killidx_sync;
SET ROLE regress_killidx_sync;
SELECT killidx_sync_opclasses();
RESET ROLE;
DROP ROLE regress_killidx_sync;
CREATE TEMP TABLE pg_opclass ();
CREATE FUNCTION format(text, text) RETURNS text LANGUAGE sql RETURN 'SELECT 1 / 0';
SELECT killidx_sync_opclasses();
DROP TABLE pg_temp.pg_opclass;
DROP FUNCTION sync.format;
SELECT killidx_sync_opclasses();

-- The new classes lie beside btree's, and are no members of the extension.
SELECT opcname, opcdefault, amvalidate(c.oid),
       EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e') AS member
FROM pg_opclass c JOIN pg_am am ON am.oid = opcmethod
WHERE amname = 'killidx' AND opcnamespace = 'sync'::regnamespace ORDER BY 1;

CREATE INDEX t_citext ON t USING killidx (c);
CREATE INDEX t_tag ON t USING killidx (g);
CREATE INDEX t_as_text ON t USING killidx (e text_ops);
SET enable_seqscan = off;
SELECT * FROM pg_temp.check_scan($$SELECT g FROM t WHERE c = 'A7'$$, 't_citext.*Index Cond');
SELECT * FROM pg_temp.check_scan($$SELECT g FROM t WHERE g > '490' ORDER BY g DESC$$, 't_tag.*Index Cond');
SELECT pg_temp.outcome('ALTER TABLE t ADD EXCLUDE USING killidx (c WITH =)');

-- An operator that btree gains later is not used until the next sync.
CREATE FUNCTION tag_eq(tag, int4) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'int4eq';
CREATE FUNCTION tag_cmp(tag, int4) RETURNS int4 LANGUAGE internal IMMUTABLE STRICT AS 'btint4cmp';
CREATE OPERATOR = (FUNCTION = tag_eq, LEFTARG = tag, RIGHTARG = int4);
ALTER OPERATOR FAMILY "Tag ""ops""" USING btree
    ADD OPERATOR 3 = (tag, int4), FUNCTION 1 tag_cmp(tag, int4);
SELECT * FROM pg_temp.check_scan('SELECT g FROM t WHERE g = 7', 'Index Cond');
SELECT killidx_sync_opclasses();
SELECT * FROM pg_temp.check_scan('SELECT g FROM t WHERE g = 7', 'Index Cond');

-- Moving the other extension makes no second mirror.
CREATE SCHEMA sync_elsewhere;
ALTER EXTENSION citext SET SCHEMA sync_elsewhere;
SELECT killidx_sync_opclasses();

-- Dropping it leaves killidx installed.
SET client_min_messages = warning;
DROP SCHEMA sync_elsewhere CASCADE;
SELECT extname FROM pg_extension WHERE extname IN ('citext', 'killidx');

SET client_min_messages = warning;
DROP SCHEMA sync CASCADE;
