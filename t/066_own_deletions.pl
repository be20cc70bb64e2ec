# A transaction skips its own deletions only under snapshots that see no version of them.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');
my ($db, $other) = (session($node), session($node));

# The rule's DELETE waits for a HOT update, and then deletes the new versions.  Its
# SELECT has a later command but the same snapshot, and so sees the old ones.
sub rule_sees
{
	my ($method) = @_;

	sql(
		$db, using('index') . qq{
		CREATE TABLE t (k integer, v integer) WITH (fillfactor = 40);
		INSERT INTO t SELECT generate_series(1, 50), 1;
		CREATE INDEX ON t USING $method (k);
		CREATE FUNCTION newest() RETURNS bigint VOLATILE LANGUAGE sql
		AS 'SELECT count(v) FROM t WHERE k > 0';
		CREATE TABLE requests (n integer);
		CREATE RULE r AS ON INSERT TO requests DO INSTEAD (
			DELETE FROM t WHERE k > 0;
			SELECT newest(), (SELECT sum(v) FROM t WHERE k > n - n) FROM generate_series(1, 2) n)});
	sql($other, 'BEGIN; UPDATE t SET v = 2');
	$db->start('INSERT INTO requests VALUES (1)');
	wait_until($node, 'SELECT cardinality(pg_blocking_pids(' . $db->pid . ')) > 0');
	sql($other, 'COMMIT');
	my $seen = $db->finish;
	sql($db, 'DROP TABLE requests, t; DROP FUNCTION newest');
	return $seen;
}

is(rule_sees($_), "0|50\n0|50", "$_: a snapshot from before another's update sees the old versions")
  for qw(btree killidx);

my $count = 'SELECT count(v) FROM t WHERE k > 0';
my $declare = "DECLARE c CURSOR FOR $count;";
my $learn = "$count;" x 3;

# Begins a transaction that has written, with 80 rows on one heap page.
sub begin_with_table
{
	sql(
		$db, q{
		CREATE TABLE t AS SELECT generate_series(0, 80) AS k, 1 AS v;
		CREATE INDEX ON t USING killidx (k);
		BEGIN; DELETE FROM t WHERE k = 0});
	return;
}

# A cursor is opened between two changes, and read after scans have seen both.
for my $case ([ 'heap page', 'DELETE FROM t WHERE k <= 40', 40 ], [ 'HOT chain', 'UPDATE t SET v = 2', 80 ])
{
	my ($name, $first_change, $rows) = @$case;

	begin_with_table();
	sql($db, "$first_change; $learn $declare DELETE FROM t; $learn");
	is(sql($db, 'FETCH c'), $rows, "the last deletion in a $name is the one that counts");
	is(answer($db, 'index', $count), 0, 'and a later snapshot sees no row');
	sql($db, 'ROLLBACK; DROP TABLE t');
}

# A cursor fetches in vain the rows that are too new for it, and finds an xmax on them.
for my $case (
	[ 'it has only locked', $db, 'SELECT FROM t FOR UPDATE' ],
	[ 'another is deleting', $other, 'DELETE FROM t WHERE k > 80' ],
	[ 'another has failed to delete', $other, 'DELETE FROM t WHERE k > 80; ROLLBACK; BEGIN' ])
{
	my ($name, $session, $statement) = @$case;

	begin_with_table();
	sql($db, $declare);
	sql($other, 'INSERT INTO t SELECT generate_series(81, 160), 1; BEGIN');
	sql($session, $statement);
	sql($db, 'FETCH c');
	is(answer($db, 'index', $count), 160, "a transaction does not skip rows that $name");
	sql($other, 'ROLLBACK');
	sql($db, 'ROLLBACK; DROP TABLE t');
}

# A prepared transaction's deletions are no longer this backend's.
sql(
	$db, q{
	CREATE TABLE t AS SELECT generate_series(1, 5000) AS k, 1 AS v;
	CREATE INDEX ON t USING killidx (k);
	BEGIN; DELETE FROM t});
my @costs = map { buffers($db, 'index', $count) } 1 .. 3;
cmp_ok($costs[2], '<', $costs[0] - 15, 'the deleted rows are skipped');
is(answer($other, 'index', $count), 5000, 'another session sees them');
sql($db, q{PREPARE TRANSACTION 'p'});
is(answer($db, 'index', $count), 5000, 'so does this one after PREPARE');
sql($db, q{ROLLBACK PREPARED 'p'});

# Versions that their inserter deleted follow an older row that has the same deleter.
sql(
	$db, q{
	DROP TABLE t;
	CREATE TABLE t AS SELECT 0 AS k;
	CREATE INDEX i ON t USING killidx (k)});
sql($other, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, q{BEGIN; INSERT INTO t SELECT generate_series(1, 100); DELETE FROM t; COMMIT; SELECT killidx_clean('t')});
is(stat_of($db, 'i', 'entries, retired_entries'), '1|1', 'an old snapshot keeps only the entry that it can see');

done_testing();
