# A scan comes back to its position, whatever has happened to the leaf.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');
my ($db, $reader, $vacuum) = map { session($node) } 1 .. 3;

# A cursor's first batch ends in the middle of a leaf, whose entries then move up or down.
my %changes = (
	'an insert' => 'INSERT INTO n SELECT generate_series(-3, 0)',
	'a removal' => 'VACUUM (INDEX_CLEANUP on) n');
for my $change (sort keys %changes)
{
	for my $order (qw(ASC DESC))
	{
		my $query = "SELECT k, v FROM n ORDER BY k $order";

		# The deleted rows are pruned now, as VACUUM cannot prune the page that a cursor pins.
		sql(
			$db, q{
			CREATE TABLE n (k integer, v integer);
			INSERT INTO n SELECT i, i FROM generate_series(1, 100) i;
			CREATE INDEX ON n USING killidx (k);
			DELETE FROM n WHERE k + 0 <= 3;
			VACUUM (INDEX_CLEANUP off) n});
		my $expected = answer($db, 'seq', $query);
		like(sql($reader, using('index') . "EXPLAIN $query"), qr/Index Scan/, 'the index is used');
		my $head = sql($reader, "BEGIN; DECLARE c CURSOR FOR $query; FETCH 3 FROM c");
		sql($db, $changes{$change});
		is("$head\n" . sql($reader, 'FETCH ALL FROM c; COMMIT'), $expected, "after $change, $order");
		sql($db, 'RESET ALL; DROP TABLE n');
	}
}

# All keys are equal, so only the TID tells where a cursor is when it turns round.
sql(
	$db, q{
	CREATE TABLE same AS SELECT 1 AS k, generate_series(1, 2000) AS v;
	CREATE INDEX ON same USING killidx (k)});
is( sql(
		$reader, using('index') . q{
		BEGIN; DECLARE c SCROLL CURSOR FOR SELECT v FROM same WHERE k = 1;
		MOVE 1900 IN c; FETCH BACKWARD 1890 FROM c; FETCH ALL FROM c; COMMIT}),
	join("\n", reverse(10 .. 1899), 11 .. 2000),
	'a cursor turns among duplicates');

# A merge join goes back to a saved position in an index-only scan, and reads the
# TIDs that were copied there once more.  VACUUM must not free those meanwhile.
sql(
	$db, q{
	CREATE TABLE twice AS SELECT 1 AS k, generate_series(1, 2) AS turn;
	CREATE INDEX ON twice (k);
	CREATE TABLE t AS SELECT 1 AS k FROM generate_series(1, 1000);
	CREATE INDEX i ON t USING killidx (k);
	VACUUM ANALYZE twice, t;
	DELETE FROM t WHERE ctid BETWEEN '(0,3)' AND '(0,10)'});

sql($reader, using('only'));
sql($reader, "SET enable_$_ = off") for qw(hashjoin nestloop material sort);
sql($reader, "SET killidx.$_ = off") for qw(kill_tuples retire);

# The second condition keeps the planner from exchanging the sides.
my $join = q{
	SELECT count(t.k)
	FROM (SELECT k FROM twice WHERE pg_advisory_xact_lock_shared(turn) IS NOT NULL ORDER BY k) o
	LEFT JOIN t ON t.k = o.k AND t.k <= o.k};
like(sql($reader, "EXPLAIN (COSTS off) $join"),
	qr/Merge Left Join.*advisory[^\n]*\n *->  Index Only Scan using i /s, 'the inner scan is ours');

# The join waits for its second outer row.  The inner scan has come to its end, and
# has no pin but that of the saved position.
sql($db, 'SELECT pg_advisory_lock(2)');
$reader->start($join);
wait_until($db, 'SELECT pg_backend_pid() = ANY (pg_blocking_pids(' . $reader->pid . '))');

$vacuum->start('VACUUM (INDEX_CLEANUP on) t');
wait_until(
	$db, q{
	SELECT query LIKE 'VACUUM (%' AND (state = 'idle' OR wait_event ~ '^Buffer(Pin|Cleanup)')
	FROM pg_stat_activity WHERE pid = } . $vacuum->pid);
sql($db, 'SELECT pg_advisory_unlock(2)');
is($reader->finish, 2 * 992, 'the join returns no vacuumed row');
$vacuum->finish;

done_testing();
