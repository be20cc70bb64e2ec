# Page scans beside other sessions, in parallel workers and on a standby.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main', conf => 'hot_standby_feedback = on');
my $db = session($node);

sub create_table
{
	sql(
		$db, q{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, v int) WITH (fillfactor = 50, parallel_workers = 2);
		INSERT INTO t SELECT i, i FROM generate_series(1, 3000) i;
		CREATE INDEX t_id ON t USING killidx (id)});
	sql($db, 'VACUUM ANALYZE t');
	return;
}

# One test: the query comes to a page run, where a stop point makes it fail.
sub uses_page_scan
{
	my ($session, $kind, $query, $name) = @_;
	my (undef, $error) = $session->attempt(
		using($kind) . qq{LOAD 'killidx'; SET killidx.stop_action = error;
		SET killidx.stop_at = 'page-group'; $query; RESET killidx.stop_at});

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($error, qr/injected failure at "page-group"/, "$name uses a page scan");
}

my %query_for = (
	index => 'SELECT count(*), sum(id::int8 * v) FROM t WHERE id > 0',
	only => 'SELECT count(*), sum(id) FROM t WHERE id > 0');

# The scan waits in the middle of a run, with only a pin on the run's page.
my %changes = (
	'HOT updates' => 'UPDATE t SET v = 0; UPDATE t SET v = 1; SELECT sum(v) FROM t',
	'new keys' => 'UPDATE t SET id = id + 1; SELECT sum(v) FROM t',
	'deletes' => 'DELETE FROM t; INSERT INTO t SELECT i, 0 FROM generate_series(1, 3000) i');
for my $kind (sort keys %query_for)
{
	for my $change (sort keys %changes)
	{
		my $reader = session($node);

		create_table();
		sql($db, 'DELETE FROM t WHERE v % 3 = 0; UPDATE t SET v = -v WHERE v % 3 = 1');
		my $expected = answer($reader, 'seq', $query_for{$kind});

		sql($reader, using($kind));
		pause_at($reader, 'page-group', 3, $query_for{$kind});
		sql($db, $changes{$change});
		sql($db, 'VACUUM (INDEX_CLEANUP off) t');
		is(resume($reader), $expected, "$kind scan: $change, pruning and VACUUM during a run");
	}
}

# The entries of later batches are vacuumed, and their TIDs go to new rows.
{
	my $reader = session($node);

	create_table();
	sql($db, 'DELETE FROM t WHERE v % 3 = 0');
	my $expected = answer($reader, 'seq', $query_for{index});

	sql($reader, using('index'));
	pause_at($reader, 'page-group', 2, $query_for{index});
	sql($db, 'VACUUM (INDEX_CLEANUP on) t');
	sql($db, 'INSERT INTO t SELECT i, 0 FROM generate_series(1, 3000) i');
	is(resume($reader), $expected, 'TIDs that are used again during a run');
}

# A row lock waits for an update, and the executor then checks the new version.
{
	my ($locker, $writer) = map { session($node) } 1, 2;
	my $query = 'SELECT count(*), sum(v) FROM (SELECT v FROM t WHERE id > 0 AND v > 0 FOR UPDATE) s';

	create_table();
	uses_page_scan($locker, 'index', $query, 'FOR UPDATE');
	sql($writer, 'BEGIN; UPDATE t SET v = 0 WHERE id = 500; UPDATE t SET v = v + 7 WHERE id = 501');
	$locker->start($query);
	wait_until($db, 'SELECT cardinality(pg_blocking_pids(' . $locker->pid . ')) > 0');
	sql($writer, 'COMMIT');
	is($locker->finish, '2999|' . (3000 * 3001 / 2 - 500 + 7), 'FOR UPDATE follows the updates');
}

# A session's first page scan has more to set up, but nothing more to compile.
SKIP:
{
	my $fresh = session($node);
	my $explain = "EXPLAIN (ANALYZE) $query_for{index};";

	skip 'the server has no JIT compiler', 1
	  if sql($fresh, 'SET jit = on; SELECT pg_jit_available()') ne 't';
	my @functions =
	  sql($fresh, using('index') . 'SET jit_above_cost = 0;' . $explain x 2) =~ /Functions: (\d+)/g;
	is($functions[0], $functions[1] // 'none', 'a page scan compiles no more functions');
}

create_table();
sql($db, 'DELETE FROM t WHERE v BETWEEN 1000 AND 1500 OR v % 400 = 0');
my $standby = start_standby($node, 'standby');
my $old = session($standby);
catch_up($node, $standby);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, 'UPDATE t SET v = 0 WHERE id > 2500');
catch_up($node, $standby);

my $leader = session($node);
sql(
	$leader, q{SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET cpu_tuple_cost = 10;
	SET min_parallel_index_scan_size = 0; SET parallel_leader_participation = off});

for my $kind (sort keys %query_for)
{
	my $query = $query_for{$kind};

	uses_page_scan(session($standby), $kind, $query, "$kind scan on a standby");
	index_agrees($standby, $query, "$kind scan on a standby", $kind);
	index_agrees($old, $query, "$kind scan on a standby, with an old snapshot", $kind);

	like(sql($leader, using($kind) . "EXPLAIN $query"), qr/Parallel Index/, 'workers are planned');
	uses_page_scan($leader, $kind, $query, "$kind scan in workers");
	is(answer($leader, $kind, $query), answer($db, 'seq', $query), "$kind scan in workers");
}

done_testing();
