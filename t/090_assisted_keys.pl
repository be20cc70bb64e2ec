# Which statements a killidx assists the unique btree in, and which it leaves to it.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Test;
use Test::More;

my $DUPLICATE = 'duplicate key value violates unique constraint "t_key"';
my $UPDATE = 'UPDATE t SET n = n + 1 WHERE k = 1';

my $node = start_node('main');
sql($node, 'CREATE EXTENSION amcheck');
hold_horizon($node);
my $db = watched_session($node);

sub gives
{
	my ($sql, $expected, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(traced($db, $sql), $expected, $name);
}

sub recreate
{
	my ($sql) = @_;
	return sql($node, "SET client_min_messages = warning; DROP TABLE t; $sql; CREATE INDEX ON t (n)");
}

create_hot_table($node);
gives(upsert(1), '1|1 found spared', "a connection's first upsert is assisted");
gives($UPDATE, 'spared', 'so is an update');
gives('UPDATE t SET k = 1, n = n + 1 WHERE k = 1', 'spared', 'and one that sets the key to its value');
gives('INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING', 'found', 'and DO NOTHING');
gives(upsert(1, 'ON CONSTRAINT t_key'), '1|4 found spared', 'and a named constraint');
gives(
	q{MERGE INTO t USING (VALUES (1), (4)) s (k) ON s.k = t.k
	WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 0)},
	'spared', 'and MERGE');
gives(upsert(5), '5|0', 'the btree says that a key is new');
gives('INSERT INTO t VALUES (1)', $DUPLICATE, 'an insert is checked');
gives('UPDATE t SET k = 1 WHERE k = 2', $DUPLICATE, 'so is a change of key');
gives('UPDATE t SET k = 6 WHERE k = 5 RETURNING k', '6', 'which may succeed');
gives('UPDATE t SET k = 3 - k WHERE k < 3', $DUPLICATE, 'two keys cannot be exchanged');
gives('BEGIN; DELETE FROM t WHERE k = 6;' . upsert(6) . '; COMMIT', '6|0', 'a deleted row is no hit');
gives(
	'INSERT INTO t VALUES (7, 0), (7, 0) ON CONFLICT (k) DO UPDATE SET n = 1',
	'ON CONFLICT DO UPDATE command cannot affect row a second time found',
	'an upsert still cannot change its own row');
gives("BEGIN; SET LOCAL killidx.assist_keys = off; $UPDATE;" . upsert(1) . '; COMMIT',
	'1|7', 'the setting turns it off');

gives(
	"BEGIN; $UPDATE; SAVEPOINT s; $UPDATE; ROLLBACK TO s; $UPDATE; RELEASE s;" . upsert(1) . '; COMMIT',
	'1|10 spared spared spared found spared', 'subtransactions');
gives(
	q{BEGIN; SAVEPOINT s; UPDATE t SET k = 9 WHERE k = 1; ROLLBACK TO s;
	UPDATE t SET k = 1 WHERE k = 2; ROLLBACK},
	$DUPLICATE, 'a key that was given up and restored is still taken');
gives(
	q{BEGIN; UPDATE t SET k = 9 WHERE k = 1; UPDATE t SET k = 1 WHERE k = 2;
	UPDATE t SET k = 1 WHERE k = 9; ROLLBACK},
	$DUPLICATE, 'a row cannot return to a key that another has taken');

for my $command ('VACUUM ANALYZE t', 'REINDEX TABLE t', 'VACUUM FULL t', 'ALTER INDEX t_key SET (fillfactor = 80)')
{
	sql($node, $command);
	gives('INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING', 'found', "assisted after $command");
}

sql(
	$node, q{
	CREATE FUNCTION take_key() RETURNS trigger LANGUAGE plpgsql
	AS 'BEGIN NEW.k := NEW.n; RETURN NEW; END';
	CREATE TRIGGER take_key BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION take_key()});
gives('UPDATE t SET n = 1 WHERE k = 2', $DUPLICATE, 'a key that a trigger changes is checked');
gives('UPDATE t SET n = 2 WHERE k = 2', 'spared', 'one that it keeps is not');
key_is_sound($node, 'the key is sound');

create_hot_table($node, 'UNIQUE (k) DEFERRABLE');
gives($UPDATE, '', 'a deferrable key is left to the btree');
gives(
	"BEGIN; SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (1, 0); $UPDATE; COMMIT",
	$DUPLICATE, 'since it may hold duplicates');

recreate(
	q{CREATE TABLE t (k text CONSTRAINT t_key UNIQUE NULLS NOT DISTINCT, n int);
	CREATE INDEX ON t USING killidx (k); INSERT INTO t VALUES ('a', 0), (NULL, 0)});
gives(upsert("'a'"), 'a|1 found spared', 'a text key is assisted');
gives(upsert('NULL'), '|1', 'a null is left to the btree');
gives("UPDATE t SET k = NULL WHERE k = 'a'", $DUPLICATE, 'which checks it');

recreate(
	q{CREATE TABLE t (a name, k numeric, n int, CONSTRAINT t_key PRIMARY KEY (a, k) INCLUDE (n));
	CREATE INDEX ON t USING killidx (a DESC, k); INSERT INTO t VALUES ('a', 1, 0), ('a', 2, 0)});
gives(upsert("'a', 2.0", '(a, k)'), 'a|2|1 found spared', 'several columns, in any direction');
gives('UPDATE t SET k = 1.00 WHERE k = 1', 'spared', 'an equal key that looks different');
gives('UPDATE t SET k = 2 WHERE k = 1', $DUPLICATE, 'a change of the last column');

recreate(
	q{CREATE TABLE t (k text, n int);
	CREATE UNIQUE INDEX t_key ON t (lower(k), (1 / sign(n + 1))) WHERE n >= 0;
	CREATE INDEX ON t USING killidx (lower(k), (1 / sign(n + 1))) WHERE n >= 0;
	INSERT INTO t VALUES ('a', 0), ('A', -1)});
gives(upsert("'A'", '(lower(k), (1 / sign(n + 1))) WHERE n >= 0'),
	'a|1 found spared', 'a partial key on expressions');
gives('UPDATE t SET n = 0 WHERE n = -1', $DUPLICATE, 'a row that enters it is checked');

for my $other ('(k COLLATE "POSIX")', '(k text_pattern_ops)', '(k, n)', '(lower(k))', '(k) WHERE n >= 0')
{
	recreate(
		qq{CREATE TABLE t (k text PRIMARY KEY, n int);
		CREATE INDEX ON t USING killidx $other; INSERT INTO t VALUES ('a', 0)});
	gives(upsert("'a'"), 'a|1', "a killidx on $other is no match");
}

# Only the btree is rebuilt after its function has changed, so the killidx is stale.
recreate(
	q{CREATE FUNCTION f(k int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN k; END';
	CREATE TABLE t (k int, n int);
	CREATE UNIQUE INDEX t_key ON t (f(k)) WHERE f(n) <> 1;
	CREATE INDEX ON t USING killidx (f(k)) WHERE f(n) <> 1;
	INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0), (9, 2);
	CREATE OR REPLACE FUNCTION f(k int) RETURNS int LANGUAGE plpgsql IMMUTABLE
	AS 'BEGIN RETURN CASE k WHEN 1 THEN 2 WHEN 2 THEN 1 WHEN 3 THEN 4 WHEN 4 THEN 3 ELSE k END; END';
	REINDEX INDEX t_key; INSERT INTO t VALUES (9, 0)});
gives(upsert(1, '(f(k)) WHERE f(n) <> 1'), '1|1', 'a stale killidx does not name the wrong row');
gives('UPDATE t SET k = 4 WHERE k = 3', $DUPLICATE, 'nor vouch for a new key');
gives('UPDATE t SET n = 0 WHERE n = 2', $DUPLICATE, 'nor for a row that the btree left out');

# The killidx misses a VACUUM, and keeps an entry for key 8 that leads to row 9.
my $SET_READY = "UPDATE pg_index SET indisready = %s WHERE indexrelid = 'beside'::regclass;";
create_hot_table($node);
sql($node,
	    'BEGIN; INSERT INTO t VALUES (8, 0); ROLLBACK;'
	  . sprintf($SET_READY, 'false')
	  . 'VACUUM (INDEX_CLEANUP on) t; INSERT INTO t VALUES (9, 0);'
	  . sprintf($SET_READY, 'true'));
gives(upsert(8), '8|0', 'a damaged killidx does not name the wrong row');
gives('UPDATE t SET k = 8 WHERE k + 0 = 9', $DUPLICATE, 'nor vouch for a new key');
gives(upsert(8), '8|1 found spared', 'though it is in use');

recreate(
	q{CREATE TABLE t (k int PRIMARY KEY, n int) PARTITION BY RANGE (k);
	CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10);
	CREATE TABLE t2 PARTITION OF t DEFAULT;
	CREATE INDEX ON t2 USING killidx (k); INSERT INTO t VALUES (1, 0), (11, 0)});
$db = watched_session($node);
my $IGNORE = 'INSERT INTO t VALUES (11) ON CONFLICT DO NOTHING';
gives("$IGNORE; $IGNORE", 'found', 'a partition is assisted once a row has been routed to it');
gives(upsert(11), '11|1 found spared', 'in upserts too');
gives(upsert(1), '1|1', 'but not one that has no killidx');
gives(
	'UPDATE t SET k = 11 WHERE k = 1',
	'duplicate key value violates unique constraint "t2_pkey"',
	'a row that moves in is checked');
sql($node, 'VACUUM ANALYZE t');
gives('UPDATE t SET n = n + 1 WHERE k = 11', 'spared', 'an update knows its partition at once');

# The equality of a composite type caches what it has looked up.
sql(
	$node, q{
	CREATE TYPE pair AS (a int, b int);
	CREATE FUNCTION statement_memory() RETURNS bigint LANGUAGE sql VOLATILE
	RETURN (SELECT max(used_bytes) FROM pg_backend_memory_contexts WHERE name = 'ExecutorState')});
recreate(
	q{CREATE TABLE t (k pair PRIMARY KEY, n int); CREATE INDEX ON t USING killidx (k);
	INSERT INTO t SELECT (i, i)::pair, 0 FROM generate_series(1, 200) i});
sql($node, 'UPDATE t SET n = n + 1;' x 10);
my ($assisted, $alone) = map {
	traced($db, qq{BEGIN; SET LOCAL killidx.assist_keys = $_;
		WITH u AS (UPDATE t SET n = n + 1 RETURNING CASE WHEN (k).a IN (50, 200) THEN statement_memory() END AS bytes)
		SELECT max(bytes) - min(bytes) FROM u; COMMIT})
} qw(on off);
like($assisted, qr/^\Q$alone\E( spared){200}$/, "assistance leaves nothing in a statement's memory");

gives(
	q{BEGIN; CREATE TEMP TABLE t (k int PRIMARY KEY, n int UNIQUE);
	CREATE INDEX beside ON t USING killidx (k); INSERT INTO t VALUES (1, 0);
	DO 'BEGIN FOR i IN 1..100 LOOP
		SET LOCAL client_min_messages = warning; UPDATE t SET n = n + 1; END LOOP; END';
	SET LOCAL client_min_messages = debug2;}
	  . upsert(1) . '; SAVEPOINT s; DROP INDEX beside;'
	  . upsert(1) . '; ROLLBACK TO s;'
	  . upsert(1) . '; ROLLBACK',
	'1|101 1|102 1|102 found spared found spared',
	"a key that one transaction makes hot, and a drop that it takes back");

done_testing();
