-- Another extension adds operators to a btree family that killidx mirrors.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\set ECHO all
BEGIN;
SET LOCAL client_min_messages = error;

CREATE TYPE ticket;
CREATE FUNCTION ticket_in(cstring) RETURNS ticket LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
CREATE FUNCTION ticket_out(ticket) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE ticket (INPUT = ticket_in, OUTPUT = ticket_out, LIKE = int4);
CREATE FUNCTION ticket_cmp(int4, ticket) RETURNS int4 LANGUAGE internal IMMUTABLE STRICT AS 'btint4cmp';
\set ECHO none
SELECT format('CREATE FUNCTION ticket_%s(int4, ticket) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS %L',
              name, 'int4' || name),
       format('CREATE OPERATOR %s (FUNCTION = ticket_%s, LEFTARG = int4, RIGHTARG = ticket, RESTRICT = eqsel, JOIN = eqjoinsel)',
              symbol, name),
       format('ALTER OPERATOR FAMILY integer_ops USING btree ADD OPERATOR %s %s (int4, ticket)',
              strategy, symbol)
FROM unnest('{lt,le,eq,ge,gt}'::text[], '{<,<=,=,>=,>}'::text[])
     WITH ORDINALITY o (name, symbol, strategy) \gexec
\set ECHO all
ALTER OPERATOR FAMILY integer_ops USING btree ADD FUNCTION 1 ticket_cmp(int4, ticket);

CREATE TEMP TABLE t AS SELECT n AS id, n % 10 AS grp, repeat('x', 50) AS pad FROM generate_series(1, 10000) n;
CREATE UNIQUE INDEX t_id ON t USING killidx (id);
CREATE INDEX t_pair ON t USING killidx (grp, id);
CREATE TEMP TABLE few AS SELECT n AS id, n::text::ticket AS ticket FROM generate_series(1, 3) n;
ANALYZE t, few;

-- The indexes do all that they did before.
SELECT sql, c.*
FROM (VALUES ('SELECT few.id FROM few LEFT JOIN t USING (id)', '^Seq Scan on few\s*$'),
             ('SELECT * FROM t WHERE id = 7::int8', 't_id.*Index Cond'),
             ('SELECT * FROM t WHERE (grp, id) > (9, 9900) ORDER BY grp, id', 't_pair.*Index Cond'),
             ('SELECT max(id) FROM t', 'Backward using t_id')) q (sql, pattern),
     pg_temp.check_scan(sql, pattern) c;

-- A new operator is a filter, in every kind of condition and scan.
CREATE TEMP TABLE query (sql text);
INSERT INTO query VALUES
    ($$SELECT * FROM t WHERE id = '7'::ticket$$),
    ($$SELECT * FROM t WHERE id > 3 AND id < '7'::ticket AND id < 50$$),
    ($$SELECT * FROM t WHERE id = ANY ('{7,9}'::ticket[])$$),
    ($$SELECT * FROM t WHERE id = 3 OR id = '7'::ticket$$),
    ($$SELECT * FROM t WHERE (grp, id) > ('9'::ticket, 9900)$$),
    ($$SELECT * FROM t WHERE (grp, id) > (9, '9900'::ticket)$$),
    ($$SELECT t.* FROM few JOIN t ON t.id = few.ticket$$);
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT sql, correct, rows FROM query, pg_temp.check_scan(sql, '');
SET LOCAL enable_bitmapscan = on;
SET LOCAL enable_indexscan = off;
SELECT count(*), bool_and(planned) AS planned, bool_and(correct) AS correct
FROM query, pg_temp.check_scan(sql, 'Bitmap Index Scan');
RESET enable_seqscan;
RESET enable_indexscan;

-- A btree beside the killidx takes the scans that only it can do.
CREATE INDEX t_btree ON t (id);
SELECT * FROM pg_temp.check_scan($$SELECT * FROM t WHERE id = '7'::ticket$$, 't_btree.*Index Cond');
SELECT * FROM pg_temp.check_scan('SELECT * FROM t WHERE id = 7', 't_id.*Index Cond');

-- Once our family has the operator too, the killidx takes them back.
ALTER OPERATOR FAMILY integer_ops USING killidx
    ADD OPERATOR 3 = (int4, ticket), FUNCTION 1 (int4, ticket) ticket_cmp(int4, ticket);
SELECT * FROM pg_temp.check_scan($$SELECT * FROM t WHERE id = '7'::ticket$$, 't_id.*Index Cond');

-- Of two btree families with our ordering, the one with our operators is used.
CREATE OPERATOR === (FUNCTION = ticket_eq, LEFTARG = int4, RIGHTARG = ticket, RESTRICT = eqsel);
\set ECHO none
SELECT format('CREATE OPERATOR CLASS private_ops FOR TYPE int4 USING %s AS
                   OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
                   OPERATOR 3 === (int4, ticket), FUNCTION 1 btint4cmp(int4, int4),
                   FUNCTION 1 (int4, ticket) ticket_cmp(int4, ticket)', method)
FROM unnest('{btree,killidx}'::text[]) method \gexec
\set ECHO all
CREATE INDEX t_private ON t USING killidx (id private_ops);
SELECT * FROM pg_temp.check_scan($$SELECT * FROM t WHERE id === '7'$$, 't_private.*Index Cond');
ROLLBACK;
