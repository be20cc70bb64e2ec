-- The built-in operator classes: that each mirrors btree, and answers rightly.
-- The counts leave out oid8_ops, which is new in version 19.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/plans.sql
\set ECHO all
CREATE SCHEMA opclasses;
SET search_path = opclasses, public;

CREATE VIEW class AS
SELECT c.oid, amname, opcname, opfname, opcintype, opcdefault, opcfamily
FROM pg_opclass c
JOIN pg_am am ON am.oid = opcmethod
JOIN pg_opfamily f ON f.oid = opcfamily
WHERE opcnamespace = 'pg_catalog'::regnamespace AND amname IN ('btree', 'killidx');

-- Every class, operator and comparison function is in both methods.
SELECT opcname FROM class
GROUP BY opcname, opfname, opcintype, opcdefault HAVING count(*) <> 2;
SELECT opcname, amopopr FROM class JOIN pg_amop ON amopfamily = opcfamily
GROUP BY opcname, amopopr, amopstrategy HAVING count(*) <> 2;
SELECT opcname, amproc FROM class JOIN pg_amproc ON amprocfamily = opcfamily
WHERE amprocnum = 1
GROUP BY opcname, amproc, amproclefttype, amprocrighttype HAVING count(*) <> 2;
SELECT count(*) FILTER (WHERE opcname <> 'oid8_ops'), bool_and(amvalidate(oid))
FROM class WHERE amname = 'killidx';

-- A table for each class, filled by an expression of n.
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE TYPE pair AS (a integer, b text);
CREATE TABLE sample (opclass name, type text, value text);
INSERT INTO sample VALUES
    ('array_ops', 'int4[]', 'ARRAY[n % 7, n]'),
    ('bit_ops', 'bit(12)', 'n'),
    ('bool_ops', 'bool', 'n % 3 = 0'),
    ('bpchar_ops', 'char(8)', 'n'),
    ('bpchar_pattern_ops', 'char(8)', 'n'),
    ('bytea_ops', 'bytea', 'int4send(n)'),
    ('char_ops', '"char"', 'n % 128'),
    ('cidr_ops', 'cidr', $$'10.0.0.0'::inet + n$$),
    ('date_ops', 'date', $$date '2000-01-01' + n$$),
    ('enum_ops', 'mood', '(enum_range(NULL::mood))[1 + abs(n) % 3]'),
    ('float4_ops', 'float4', $$CASE n WHEN 9 THEN 'NaN' ELSE n / 10.0 END$$),
    ('float8_ops', 'float8', $$CASE n WHEN 9 THEN 'NaN' ELSE n / 10.0 END$$),
    ('inet_ops', 'inet', $$'10.0.0.0'::inet + n$$),
    ('int2_ops', 'int2', 'n'),
    ('int4_ops', 'int4', 'n * abs(n)'),
    ('int8_ops', 'int8', 'n::int8 * n * n * n * n'),
    ('interval_ops', 'interval', $$n * interval '7 hours'$$),
    ('jsonb_ops', 'jsonb', $$jsonb_build_object('n', n)$$),
    ('macaddr8_ops', 'macaddr8', 'left(md5(n::text), 16)'),
    ('macaddr_ops', 'macaddr', 'left(md5(n::text), 12)'),
    ('money_ops', 'money', 'n'),
    ('multirange_ops', 'int4multirange', 'int4range(n, n + 3)'),
    ('name_ops', 'name', 'n::text'),
    ('numeric_ops', 'numeric', 'n / 7.0'),
    ('oid_ops', 'oid', 'n'),
    ('oidvector_ops', 'oidvector', $$abs(n) || ' 1'$$),
    ('pg_lsn_ops', 'pg_lsn', $$'1/0'::pg_lsn + n$$),
    ('range_ops', 'int4range', 'int4range(n, n + 3)'),
    ('record_image_ops', 'pair', 'ROW(n % 7, n::text)'),
    ('record_ops', 'pair', 'ROW(n % 7, n::text)'),
    ('text_ops', 'text COLLATE "C"', 'n'),
    ('text_pattern_ops', 'text', 'n'),
    ('tid_ops', 'tid', $$format('(%s,%s)', abs(n) % 7, abs(n))$$),
    ('time_ops', 'time', $$time '12:00' + n * interval '1 minute'$$),
    ('timestamp_ops', 'timestamp', $$date '2000-01-01' + n * interval '12 hours'$$),
    ('timestamptz_ops', 'timestamptz', $$date '2000-01-01' + n * interval '8 hours'$$),
    ('timetz_ops', 'timetz', $$timetz '12:00+02' + n * interval '1 minute'$$),
    ('tsquery_ops', 'tsquery', $$'w' || abs(n)$$),
    ('tsvector_ops', 'tsvector', $$'w' || abs(n)$$),
    ('uuid_ops', 'uuid', 'md5(n::text)'),
    ('varbit_ops', 'varbit', 'n::bit(12)'),
    ('varchar_ops', 'varchar COLLATE "C"', 'n'),
    ('varchar_pattern_ops', 'varchar', 'n'),
    ('xid8_ops', 'xid8', 'abs(n)::text');
INSERT INTO sample SELECT 'oid8_ops', 'oid8', 'abs(n)' WHERE to_regtype('oid8') IS NOT NULL;
SELECT opcname FROM class EXCEPT SELECT opclass FROM sample;

\set ECHO none
SELECT format('CREATE TABLE %I AS SELECT n, CASE WHEN n %% 50 <> 1 THEN (%s)::%s END AS v '
              'FROM generate_series(-300, 300) n, generate_series(1, 2)',
              opclass, value, type),
       format('CREATE INDEX ON %1$I USING killidx (v %1$I)', opclass)
FROM sample \gexec
\set ECHO all

-- Each operator of each family, cross-type ones too, with values from the
-- table of its right-hand type.
CREATE VIEW probe AS
SELECT l.opcname, amoplefttype <> amoprighttype AS cross_type,
       format('SELECT n FROM %I WHERE v %s (SELECT v FROM %I WHERE n + 0 = %s LIMIT 1)',
              l.opcname, oprname, r.opcname, n) AS query
FROM class l
JOIN pg_amop ON amopfamily = l.opcfamily AND amoplefttype = l.opcintype
JOIN pg_operator o ON o.oid = amopopr
JOIN class r ON r.opcfamily = l.opcfamily AND r.opcintype = amoprighttype,
     unnest(ARRAY[-300, 0, 9, 300]) n
WHERE l.amname = 'killidx';

SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT cross_type, count(*) FILTER (WHERE opcname <> 'oid8_ops'), bool_and(planned) AS planned,
       string_agg(query, E'\n') FILTER (WHERE NOT correct) AS wrong
FROM probe, pg_temp.check_scan(query, 'Index Scan using \w+ on \w+\s+Index Cond')
GROUP BY 1 ORDER BY 1;

RESET enable_bitmapscan;
SET enable_indexscan = off;
SELECT cross_type, count(*) FILTER (WHERE opcname <> 'oid8_ops'), bool_and(planned) AS planned,
       string_agg(query, E'\n') FILTER (WHERE NOT correct) AS wrong
FROM probe, pg_temp.check_scan(query, 'Bitmap Index Scan on \w+\s+Index Cond')
GROUP BY 1 ORDER BY 1;
RESET enable_indexscan;

-- Index-only scans in both directions.
SELECT count(*) FILTER (WHERE opcname <> 'oid8_ops'), bool_and(planned) AS planned,
       string_agg(query, E'\n') FILTER (WHERE NOT correct) AS wrong
FROM class
JOIN pg_amop ON amopfamily = opcfamily AND amopstrategy IN (1, 5)
    AND amoplefttype = opcintype AND amoprighttype = opcintype
JOIN pg_operator o ON o.oid = amopopr,
     format('SELECT v FROM %I ORDER BY v USING %s', opcname, oprname) query,
     pg_temp.check_scan(query, '^Index Only Scan')
WHERE amname = 'killidx';

-- The properties are btree's, whatever the column.
CREATE TABLE t (a integer, b text, c integer);
CREATE INDEX t_btree ON t USING btree (a DESC, b NULLS FIRST) INCLUDE (c);
CREATE INDEX t_killidx ON t USING killidx (a DESC, b NULLS FIRST) INCLUDE (c);
SELECT property, pg_indexam_has_property(oid, property)
FROM pg_am, unnest('{can_order,can_unique,can_multi_col,can_exclude,can_include}'::text[]) property
WHERE amname = 'killidx';
SELECT property, pg_index_has_property('t_killidx', property)
FROM unnest('{clusterable,index_scan,bitmap_scan,backward_scan}'::text[]) property;
SELECT property,
       array_agg(pg_index_column_has_property('t_killidx', n, property) ORDER BY n) AS killidx,
       array_agg(pg_index_column_has_property('t_btree', n, property) ORDER BY n) AS btree
FROM unnest('{asc,desc,nulls_first,nulls_last,orderable,distance_orderable,
              returnable,search_array,search_nulls}'::text[]) property,
     generate_series(1, 3) n
GROUP BY 1 ORDER BY 1;

-- amvalidate names each fault of a wrong class.
CREATE OPERATOR CLASS incomplete FOR TYPE int4 USING killidx AS
    OPERATOR 1 <, OPERATOR 3 =, OPERATOR 5 >;
CREATE OPERATOR CLASS no_function FOR TYPE int4 USING killidx AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS wrong_function FOR TYPE int4 USING killidx AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 (int4, int4) btint8cmp(int8, int8);
CREATE OPERATOR CLASS one_way FOR TYPE int4 USING killidx AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 (int4, int4) btint4cmp(int4, int4);
ALTER OPERATOR FAMILY one_way USING killidx ADD OPERATOR 3 = (int4, int8);
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'incomplete';
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'no_function';
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'wrong_function';
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'one_way';

-- A cross-type member can be dropped, but not one that the class needs.
ALTER OPERATOR FAMILY one_way USING killidx DROP OPERATOR 3 (int4, int8);
SELECT pg_temp.outcome('ALTER OPERATOR FAMILY one_way USING killidx DROP OPERATOR 3 (int4, int4)');
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'one_way';

-- Only operators 1 to 5 and function 1 exist.
ALTER OPERATOR FAMILY one_way USING killidx ADD OPERATOR 6 <> (int4, int4);
ALTER OPERATOR FAMILY one_way USING killidx
    ADD FUNCTION 2 (int4, int4) btint4sortsupport(internal);

-- A class that has no match in btree still finds rows.
CREATE FUNCTION reverse_cmp(int4, int4) RETURNS int4
LANGUAGE sql IMMUTABLE STRICT RETURN btint4cmp($2, $1);
CREATE OPERATOR CLASS reversed FOR TYPE int4 USING killidx AS
    OPERATOR 1 >, OPERATOR 2 >=, OPERATOR 3 =, OPERATOR 4 <=, OPERATOR 5 <,
    FUNCTION 1 (int4, int4) reverse_cmp(int4, int4);
CREATE TABLE backwards AS SELECT generate_series(1, 2000) AS v;
CREATE INDEX ON backwards USING killidx (v reversed);
INSERT INTO backwards SELECT generate_series(1, 2000);
ANALYZE backwards;
SELECT * FROM pg_temp.check_scan('SELECT v FROM backwards WHERE v < 20 ORDER BY v', 'Index Cond');

-- This family cannot compare two arguments of other types with each other, so
-- one condition of such a pair is tried on every entry.
CREATE OPERATOR CLASS sparse FOR TYPE date USING killidx AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 (date, date) date_cmp(date, date);
ALTER OPERATOR FAMILY sparse USING killidx ADD
    OPERATOR 1 < (date, timestamp), OPERATOR 3 = (date, timestamp),
    OPERATOR 1 < (date, timestamptz), OPERATOR 3 = (date, timestamptz),
    FUNCTION 1 (date, timestamp) date_cmp_timestamp(date, timestamp),
    FUNCTION 1 (date, timestamptz) date_cmp_timestamptz(date, timestamptz);
CREATE TABLE days AS
SELECT date '2020-01-01' + n % 500 AS day FROM generate_series(1, 2000) n;
CREATE INDEX ON days USING killidx (day sparse);
SELECT condition, result.*
FROM (VALUES ($$day < timestamp '2020-03-01' AND day < timestamptz '2020-02-01'$$),
             ($$day < timestamp '2020-02-01' AND day < timestamptz '2020-03-01'$$),
             ($$day = timestamp '2020-02-01' AND day < timestamptz '2020-03-01'$$),
             ($$day = timestamp '2020-03-01' AND day < timestamptz '2020-02-01'$$),
             ($$day = ANY ('{2020-02-01}'::timestamp[]) AND day = timestamptz '2020-02-01'$$),
             ($$day = ANY ('{2020-03-01}'::timestamp[]) AND day = timestamptz '2020-02-01'$$))
         conditions (condition),
     pg_temp.check_scan('SELECT day FROM days WHERE ' || condition,
                        'Index Cond: [^\n]* AND ') result;

SET client_min_messages = warning;
DROP SCHEMA opclasses CASCADE;
