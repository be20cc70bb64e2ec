# The inspection functions beside other sessions, and on a standby.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Killidx::Test;

my $primary = start_node(
	'primary',
	preload => 1,
	conf => q{
	hot_standby_feedback = on
	max_standby_streaming_delay = -1
	enable_seqscan = off});
my $other = session($primary);

# Wide keys make a deep tree of few rows.
$other->query(
	q{
	CREATE FUNCTION wide(n int) RETURNS text IMMUTABLE
		RETURN rpad(lpad(n::text, 6, '0'), 480, 'x');
	CREATE TABLE t (k text COLLATE "C", v int) WITH (vacuum_truncate = off);
	CREATE PROCEDURE refill(low int, high int) BEGIN ATOMIC
		DELETE FROM t WHERE k BETWEEN wide(low) AND wide(high);
		INSERT INTO t SELECT wide(g) FROM generate_series(low, high) g;
	END;
	CREATE UNLOGGED TABLE unlogged (k int);
	CREATE INDEX unlogged_i ON unlogged USING killidx (k);
	CREATE TEMP TABLE mine (k int);
	CREATE INDEX mine_i ON mine USING killidx (k)});
sql($primary, 'CREATE UNIQUE INDEX i ON t USING killidx (k)');

my $verify = "SELECT killidx_verify('i', true)";

# Takes a session, or a node on which to make one.
sub error_of
{
	my ($db, $sql) = @_;
	return (($db->isa('Killidx::Session') ? $db : session($db))->attempt($sql))[1];
}

# The rows go before the verifier takes its snapshot, so while it waits VACUUM
# can collapse the tree.  Inserts then give the freed pages other ranges.
for my $stop ([ 'verify-between-pages', 2 ], [ 'verify-between-pages', 30 ],
	[ 'verify-after-leaf-copy', 5 ])
{
	for my $rows (0, 3000)
	{
		my $verifier = session($primary);

		$other->query('TRUNCATE t; CALL refill(8, 1000); DELETE FROM t');
		pause_at($verifier, @$stop, $verify);
		$other->query("VACUUM t; CALL refill(1, $rows)");
		is(stat_of($other, 'i', 'entries'), $rows, 'the old entries are gone');
		is(eval { resume($verifier) } // $@, '', "no false alarm at @$stop, with $rows new rows");
	}
}

$other->query('TRUNCATE t; CALL refill(1, 1000)');
for my $point (qw(verify-between-pages verify-after-leaf-copy))
{
	like(
		error_of(
			$primary, "LOAD 'killidx'; SET killidx.stop_action = cancel;
			SET killidx.stop_after = 3; SET killidx.stop_at = '$point'; $verify"),
		qr/canceling statement.*while reading block/s,
		"it can be cancelled at $point");
}

$other->query('BEGIN; LOCK t IN EXCLUSIVE MODE');
verifies($primary, 'i', 'it needs no stronger lock than a reader');
$other->query('COMMIT');

# While one partition is verified, the others and their parent are not locked.
$other->query(
	q{
	CREATE TABLE p (k int) PARTITION BY LIST (k);
	CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
	CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
	CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3);
	CREATE TABLE p4 PARTITION OF p FOR VALUES IN (4);
	CREATE TABLE p5 PARTITION OF p FOR VALUES IN (5);
	CREATE INDEX p_i ON p USING killidx (k);
	INSERT INTO p SELECT n FROM generate_series(1, 5) n, generate_series(1, n)});
{
	my $verifier = session($primary);
	my $locked = sprintf q{
		SELECT string_agg(relname, ' ' ORDER BY relname)
		FROM pg_locks JOIN pg_class c ON c.oid = relation
		WHERE pid = %d AND relnamespace = 'public'::regnamespace}, $verifier->pid;

	pause_at($verifier, 'verify-after-leaf-copy', 1, "SELECT killidx_verify('p_i', true)");
	is($other->query($locked), 'p2 p2_k_idx', 'one partition is locked at a time');
	$other->query('DROP TABLE p1, p3; ALTER TABLE p DETACH PARTITION p4');
	is(eval { resume($verifier) } // $@, '', 'partitions may go meanwhile');
	is(stat_of($other, 'p_i', 'entries'), 7, 'those that remain are counted');
}

my $standby = start_standby($primary, 'standby');
my $temp = $other->query("SELECT 'mine_i'::regclass::oid");
for my $call ('verify(%s)', 'stats(%s)', 'format(%s)', 'page_items(%s, 1)')
{
	like(error_of($primary, sprintf "SELECT killidx_$call", $temp),
		qr/temporary index "mine_i" of another session/, "$call: temporary");
	like(error_of($standby, sprintf "SELECT killidx_$call", "'unlogged_i'"),
		qr/unlogged index "unlogged_i" during recovery/, "$call: unlogged");
}

# Old snapshots, which see what has been retired since, on both servers.
catch_up($primary, $standby);
my $reader = session($standby);
$_->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') for $other, $reader;
sql($primary, 'DELETE FROM t WHERE k < wide(900);'
	  . 'SELECT count(v) FROM t WHERE k > wide(0);' x 4);
is(stat_of($primary, 'i', 'retired_entries > 800'), 't', 'entries are retired');
catch_up($primary, $standby);
verifies($reader, 'i', "a standby's old snapshot misses no row");
$other->query('INSERT INTO t VALUES (wide(5))');
verifies($other, 'i', 'an old snapshot may see a deleted row beside its own equal one');

sql($primary,
	'CREATE TABLE late AS SELECT 1 AS k; UPDATE late SET k = 2;
	 CREATE INDEX late_i ON late USING killidx (k)');
catch_up($primary, $standby);
like(error_of($_, "SELECT killidx_verify('late_i', true); ROLLBACK"),
	qr/is newer than the transaction's snapshot/, 'an index from after the snapshot')
  for $other, $reader;

# Without feedback, rows that a standby still sees can be dead on the primary.
catch_up($primary, $standby);
set_setting($standby, 'hot_standby_feedback', 'off');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
wait_until($other, 'SELECT backend_xmin IS NULL FROM pg_stat_replication');
sql($primary,
	'SET killidx.reclaim = off; DELETE FROM late;' . using('index') . 'SELECT * FROM late ORDER BY k');
is(stat_of($other, 'late_i', 'dead_entries'), 1, 'an entry is dead');
catch_up($primary, $standby);
is($reader->query('SELECT count(*) FROM late'), 1, 'the standby sees its row');
verifies($reader, 'late_i', 'dead marks do not count on a standby');
$reader->query('COMMIT');

# Free running, against splits, merges, summaries and the reuse of pages.
my $folder = PostgreSQL::Test::Utils::tempdir;
my $claim = 'SELECT pg_advisory_xact_lock(2, :low) \;';
my %scripts = (
	refill => "$claim CALL refill(:low, :low + 199);",
	empty => "$claim DELETE FROM t WHERE k BETWEEN wide(:low) AND wide(:low + 199);",
	scan => 'SELECT count(v) FROM t WHERE k > wide(0);',
	vacuum => 'VACUUM (SKIP_LOCKED) t;',
	verify => "$verify; SELECT killidx_verify('i'), killidx_stats('i');");
append_to_file("$folder/$_", "\\set low 200 * random(0, 5)\n$scripts{$_}\n")
  for keys %scripts;

my ($report, $errors, $standby_errors, $rounds) = ('', '', '', 0);
my $writers = IPC::Run::start(
	[   'pgbench', '-n', '-c4', '-t250',
		(map { "-f$folder/$_" } sort keys %scripts),
		$primary->connstr('postgres')
	],
	'>', \$report, '2>', \$errors);
while ($writers->pumpable)
{
	$standby_errors .= error_of($reader, "$verify; SELECT killidx_verify('i')");
	$rounds++;
	$writers->pump_nb;
}
ok($writers->finish, 'no false alarm beside writers') or diag $errors;
is($standby_errors, '', "no false alarm beside replay, in $rounds rounds");

done_testing();
