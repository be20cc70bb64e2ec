# The blocking form of a switch, beside an old transaction that never ends.  A
# command that waited for it would hang the test.
use strict;
use warnings;

use Killidx::Switch;
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $db = session($node);
my $old = session($node);
my $CLAIM = 'SELECT * FROM t ORDER BY a LIMIT 1';

# Makes the table, runs statements in the old transaction, and deletes most rows.
sub incident
{
	my ($old_statements) = @_;

	sql(
		$db, q{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (a int, b int) WITH (fillfactor = 50);
		INSERT INTO t SELECT generate_series(1, 10000), 0;
		CREATE INDEX i ON t (a)});
	sql($old, "BEGIN ISOLATION LEVEL REPEATABLE READ; $old_statements");
	sql($db, 'DELETE FROM t WHERE a <= 9000');
	return;
}

# Runs all the commands, and returns their errors and warnings.
sub run_blocking
{
	my ($index, $method) = @_;

	return join "\n", grep { length }
	  map { ($db->attempt($_))[1] } switch_commands($db, $index, $method, 'blocking => true');
}

sub claim_cost
{
	buffers($db, 'index', $CLAIM) for 1 .. 3;
	return buffers($db, 'index', $CLAIM);
}

incident('SELECT 1');
cmp_ok(claim_cost(), '>', 100, 'the btree reads the dead entries');
is(run_blocking('i', 'killidx'), '', 'a switch beside an old snapshot');
is(methods_of($db, 't'), 'i:killidx', 'is complete');
cmp_ok(claim_cost(), '<', 20, 'and helps at once');
is(answer($old, 'index', 'SELECT count(b) FROM t WHERE a > 0'),
	10_000, 'the old snapshot finds its rows by the new index');
sql($old, 'COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
is(run_blocking('i', 'btree') . methods_of($db, 't'), 'i:btree', 'the way back');
sql($old, 'COMMIT');

# The old transaction has read the table, and a concurrent build was given up.
incident('SELECT count(*) FROM t');
$db->start((switch_commands($db, 'i', 'killidx'))[0]);
wait_for_lock($old, $db);
sql($node, 'SELECT pg_cancel_backend(' . $db->pid . ')');
$db->outcome;
like(
	run_blocking('i', 'killidx'),
	qr/\AWARNING:  index public.i_switched_out was not dropped/,
	'an index that cannot be dropped yet is a warning');
cmp_ok(claim_cost(), '<', 20, 'and the new one helps all the same');
sql($old, 'COMMIT');
is(run_blocking('i', 'killidx') . methods_of($db, 't'),
	'i:killidx', 'asking again drops the rest');

# With HOT updates that it can see, the new index gets indcheckxmin.
for my $old_statement ('SELECT pg_current_xact_id()', 'SELECT 1')
{
	incident($old_statement);
	sql($db, 'UPDATE t SET b = 1 WHERE a = 10000');
	like(
		run_blocking('i', 'killidx'),
		qr/\AWARNING:  index public.i stays.*indcheckxmin/s,
		"after $old_statement, the switch says why it stops");
	is(methods_of($db, 't'), 'i:btree i_killidx:killidx', 'the btree stays');
	like(sql($old, "EXPLAIN $CLAIM"), qr/using i on/, 'and the old transaction needs it');
	like(
		sql($db, "EXPLAIN $CLAIM"),
		$old_statement =~ /xact_id/ ? qr/using i on/ : qr/using i_killidx on/,
		'others use the new index unless the old transaction has an ID');
	sql($old, 'COMMIT');
	is(run_blocking('i', 'killidx') . methods_of($db, 't'),
		'i:killidx', 'asking again finishes the job');
	like(sql($db, "EXPLAIN $CLAIM"), qr/using i on/, 'and the index is used');
}

# A VACUUM of another table is no old transaction, although it has a user and an xmin.
sql(
	$db, q{
	CREATE TABLE slow AS SELECT generate_series(1, 100000) AS n;
	DELETE FROM slow});
incident('SELECT pg_current_xact_id()');
my $vacuum = session($node);
$vacuum->start('SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 1; VACUUM slow');
wait_until($db, 'SELECT count(*) = 1 FROM pg_stat_progress_vacuum');
sql($db, 'UPDATE t SET b = 1 WHERE a = 10000');
sql($db, (switch_commands($db, 'i', 'killidx', 'true'))[0]);
sql($old, 'COMMIT');
is(sql($db, q{SELECT indcheckxmin FROM pg_index WHERE indexrelid = 'i_killidx'::regclass}),
	't', 'a copy that old transactions cannot use');
is(run_blocking('i', 'killidx') . methods_of($db, 't'),
	'i:killidx', 'is swapped in beside a VACUUM');
is(sql($db, 'SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum'),
	't', 'which was still running');
$vacuum->outcome;

# The concurrent switch of a partitioned index was given up, and left an invalid copy.
sql($db, 'CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER far FOREIGN DATA WRAPPER nothing');
for my $case (
	[ 'is idle', 'SELECT 1', '' ],
	[ 'has read the table', 'SELECT count(*) FROM t', '' ],
	[ 'is idle, with a foreign partition', 'SELECT 1',
		'CREATE FOREIGN TABLE t2 PARTITION OF t DEFAULT SERVER far' ])
{
	my ($name, $old_statement, $more) = @$case;

	sql(
		$db, qq{
		DROP TABLE t;
		CREATE TABLE t (a int, b int) PARTITION BY RANGE (a);
		CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (10) TO (20);
		INSERT INTO t SELECT generate_series(0, 19);
		CREATE INDEX i ON t (a); $more});
	sql($old, "BEGIN ISOLATION LEVEL REPEATABLE READ; $old_statement");
	$db->start((switch_commands($db, 'i', 'killidx'))[0]);
	wait_for_lock($old, $db);
	sql($node, 'SELECT pg_cancel_backend(' . $db->pid . ')');
	$db->outcome;

	unlike(run_blocking('i', 'killidx'), qr/ERROR/, "partitions, while the old transaction $name");
	is( sql(
			$db, q{
			SELECT count(*) FROM pg_partition_tree('i') JOIN pg_index ON indexrelid = relid
			WHERE indisvalid AND pg_get_indexdef(relid) ~ 'USING killidx'}),
		3,
		'each has a valid killidx');
	sql($old, 'COMMIT');
	sql($db, 'SELECT unnest(commands) FROM killidx_candidates \gexec');
	is(join(' ', map { methods_of($db, $_) } qw(t t0 t1)),
		'i:killidx t0_a_idx:killidx t1_a_idx:killidx', 'and the advisor knows what is left to drop');
}

# No index can be built while the old transaction has written to the table.
incident('INSERT INTO t VALUES (20000)');
like(run_blocking('i', 'killidx'),
	qr/\AERROR:  could not lock table public.t in SHARE mode/, 'a writer is not waited for');
is(methods_of($db, 't'), 'i:btree', 'and nothing has changed');
sql($old, 'COMMIT');

# A stand-in for TimescaleDB: its name, and the two columns that we read.
sql(
	$db, q{
	CREATE SCHEMA _timescaledb_catalog;
	CREATE TABLE _timescaledb_catalog.hypertable (schema_name name, table_name name);
	INSERT INTO _timescaledb_catalog.hypertable VALUES ('public', 't');
	CREATE TABLE ordinary (a int);
	CREATE INDEX j ON ordinary (a)});
like((switch_commands($db, 'i', 'killidx'))[0],
	qr/concurrent => true/, 'a catalog that is not the extension\'s is ignored');
sql(
	$db, q{
	CREATE EXTENSION citext;
	ALTER EXTENSION citext ADD TABLE _timescaledb_catalog.hypertable;
	UPDATE pg_extension SET extname = 'timescaledb' WHERE extname = 'citext'});
is_deeply(
	[ switch_commands($db, 'i', 'killidx') ],
	[ switch_commands($db, 'i', 'killidx', 'blocking => true') ],
	'a hypertable gets the blocking form unasked');
like((switch_commands($db, 'j', 'killidx'))[0], qr/concurrent => true/, 'other tables do not');

done_testing();
