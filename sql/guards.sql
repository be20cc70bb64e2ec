-- Whichever statement defines an index, it passes the checks of CREATE INDEX.
-- Each refused statement starts in a new session, which has not loaded the library.
\set VERBOSITY terse
CREATE SCHEMA guards;
SET search_path = guards, public;
SET client_min_messages = error;

-- A type that, like citext, casts to text but has a btree class of its own.
CREATE TYPE word;
CREATE FUNCTION word_in(cstring) RETURNS word LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION word_out(word) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE word (INPUT = word_in, OUTPUT = word_out, LIKE = text, CATEGORY = 'S', COLLATABLE = true);
CREATE CAST (word AS text) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (text AS word) WITHOUT FUNCTION AS ASSIGNMENT;

-- These indexes are legal, since btree has no such class yet.
CREATE TABLE early (w word);
CREATE UNIQUE INDEX early_w ON early USING killidx (w);
CREATE TABLE early_parent (w word) PARTITION BY LIST ((w::text));
CREATE INDEX ON early_parent USING killidx (w);
CREATE TABLE loose (w word);
CREATE MATERIALIZED VIEW early_view AS SELECT * FROM early;
CREATE INDEX ON early_view USING killidx (w);

CREATE FUNCTION word_cmp(word, word) RETURNS int4
LANGUAGE sql IMMUTABLE STRICT RETURN bttextcmp(lower($1), lower($2) COLLATE "C");
CREATE FUNCTION word_eq(word, word) RETURNS bool
LANGUAGE sql IMMUTABLE STRICT RETURN word_cmp($1, $2) = 0;
CREATE OPERATOR = (FUNCTION = word_eq, LEFTARG = word, RIGHTARG = word, COMMUTATOR = =);
CREATE OPERATOR CLASS word_ops DEFAULT FOR TYPE word USING btree AS
    OPERATOR 3 =, FUNCTION 1 word_cmp(word, word);

CREATE TABLE plain (w text);
CREATE UNIQUE INDEX ON plain USING killidx (w);
CREATE TABLE partial (w text);
CREATE INDEX ON partial USING killidx (w) WHERE w IS NOT NULL;
CREATE TABLE computed (w text);
CREATE INDEX ON computed USING killidx (coalesce(w, w));
CREATE TABLE exclusive (w text, EXCLUDE USING killidx (w WITH =));
CREATE TABLE childless (k int4, w text) PARTITION BY LIST (k);
CREATE INDEX ON childless USING killidx (w);
CREATE TABLE parent (k int4, w text) PARTITION BY LIST (k);
CREATE TABLE child PARTITION OF parent DEFAULT;
CREATE INDEX ON child USING killidx (w);
CREATE TYPE shape AS (w text);
CREATE TABLE typed OF shape;
CREATE INDEX ON typed USING killidx (w);

-- The index's storage would be reused.
\connect
ALTER TABLE guards.plain ALTER w TYPE guards.word;
-- The table would be rewritten.
\connect
ALTER TABLE guards.plain ALTER w TYPE guards.word USING w || '';
-- Only the index would be built again.
\connect
ALTER TABLE guards.partial ALTER w TYPE guards.word;
\connect
ALTER TABLE guards.computed ALTER w TYPE guards.word USING w || '';
\connect
ALTER TABLE guards.exclusive ALTER w TYPE guards.word;
\connect
ALTER TABLE guards.parent ALTER w TYPE guards.word;
\connect
ALTER TYPE guards.shape ALTER ATTRIBUTE w TYPE guards.word CASCADE;

-- A partitioned index is never built.
\connect
ALTER TABLE guards.childless ALTER w TYPE guards.word;
\connect
CREATE INDEX ON guards.childless USING killidx ((w::guards.word));

-- New tables and partitions.
\connect
CREATE TABLE guards.copy (LIKE guards.early INCLUDING INDEXES);
\connect
CREATE TABLE guards.copy (LIKE guards.early_parent INCLUDING INDEXES) PARTITION BY LIST (w text_ops);
\connect
CREATE TABLE guards.fresh (w guards.word, EXCLUDE USING killidx (w WITH =));
\connect
CREATE TABLE guards.fresh PARTITION OF guards.early_parent DEFAULT;
\connect
ALTER TABLE guards.early_parent ATTACH PARTITION guards.loose DEFAULT;

-- A concurrent build is refused before it leaves an invalid index behind.
\connect
CREATE INDEX CONCURRENTLY ON guards.plain USING killidx ((w::guards.word));
SELECT count(*) AS invalid FROM pg_index WHERE NOT indisvalid AND indrelid = 'guards.plain'::regclass;

-- An index that was legal when it was made can always be built again.
SET search_path = guards, public;
SET client_min_messages = error;
TRUNCATE early;
INSERT INTO early VALUES ('Ann');
VACUUM FULL early;
CLUSTER early USING early_w;
REINDEX INDEX early_w;
REINDEX TABLE CONCURRENTLY early;
ALTER TABLE early SET UNLOGGED;
ALTER TABLE early ADD filler float8 DEFAULT random();
REFRESH MATERIALIZED VIEW early_view;
SELECT killidx_verify('early_w', true), count(*) FROM early;

-- A superuser can turn the checks off.
SET killidx.check_opclasses = off;
CREATE INDEX ON loose USING killidx (w);
RESET killidx.check_opclasses;

-- Once killidx has the class, the index follows the column's type.
CREATE OPERATOR CLASS word_ops DEFAULT FOR TYPE word USING killidx AS
    OPERATOR 3 =, FUNCTION 1 word_cmp(word, word);
ALTER TABLE plain ALTER w TYPE word;
INSERT INTO plain VALUES ('Ann'), ('ANN');

DROP SCHEMA guards CASCADE;
