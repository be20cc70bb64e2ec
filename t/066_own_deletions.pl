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

# A prepared transaction's deletions are no longer this backend's.
my $count = 'SELECT count(v) FROM t WHERE k > 0';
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

done_testing();
