# Each command of a switch fails in turn.  Whether the rest are run or not, valid
# indexes remain under their names, and asking again finishes the job.
use strict;
use warnings;

use Killidx::Switch;
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $db = session($node);
my $blocker = session($node);

my %TABLES = (
	plain => q{
		CREATE TABLE t (a int, b text);
		CREATE INDEX i ON t (a, lower(b)) WHERE a > 0;
		ALTER INDEX i ALTER COLUMN 2 SET STATISTICS 7;
		COMMENT ON INDEX i IS 'kept'},
	partitioned => q{
		CREATE TABLE t (a int, b text) PARTITION BY HASH (a);
		CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)
			PARTITION BY HASH (a);
		CREATE TABLE t10 PARTITION OF t1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		CREATE INDEX i ON t (a);
		COMMENT ON INDEX t10_a_idx IS 'kept'});
s/^/DROP TABLE IF EXISTS t;/ for values %TABLES;

# A line for each index, with all that a switch must keep.
sub indexes
{
	return split /\n/, sql(
		$db, q{
		SELECT pg_get_indexdef(indexrelid), indisvalid, indisreplident,
			obj_description(indexrelid, 'pg_class'), pg_partition_root(indexrelid),
			ARRAY(SELECT attstattarget FROM pg_attribute
				  WHERE attrelid = indexrelid ORDER BY attnum)
		FROM pg_index WHERE indexrelid >= 16384 AND indrelid::regclass::text !~ 'toast'
		ORDER BY indexrelid::regclass::text});
}

sub with_method
{
	my ($method, @indexes) = @_;
	return map { s/USING \w+/USING $method/r } @indexes;
}

# Makes a command fail for real.  A concurrent one is stopped half way, while it
# waits for a writer, and any other while it waits for its first lock.
sub interrupt
{
	my ($command) = @_;
	my $mode = $command =~ /concurrent/i ? 'ROW EXCLUSIVE' : 'ACCESS EXCLUSIVE';

	sql($blocker, "BEGIN; LOCK t IN $mode MODE");
	if ($command =~ /copy_targets/)
	{
		sql($blocker, "COMMENT ON INDEX $_ IS NULL") for $command =~ /'([\w.]+)'\)/;
	}
	$db->start($command);
	wait_for_lock($blocker, $db);
	sql($blocker, 'SELECT pg_cancel_backend(' . $db->pid . ')');
	my (undef, $error) = $db->outcome;
	sql($blocker, 'ROLLBACK');
	return $error;
}

# Fails the nth command of a switch to a method, and leaves the switch finished.
sub fail_at
{
	my ($n, $method, $goes_on, $name) = @_;
	my @before = indexes();
	my @commands = switch_commands($db, 'i', $method);

	sql($db, $_) for @commands[ 0 .. $n - 1 ];
	like(interrupt($commands[$n]), qr/canceling statement/, "$name: it fails");
	if ($goes_on)
	{
		$db->attempt($_) for @commands[ $n + 1 .. $#commands ];
	}

	my %present = map { $_ => 1 } with_method('any', indexes());
	is_deeply([ grep { !$present{$_} } with_method('any', @before) ],
		[], "$name: valid indexes remain under their names");

	sql($db, $_) for switch_commands($db, 'i', $method);
	is_deeply(
		[ indexes(), switch_commands($db, 'i', $method) ],
		[ with_method($method, @before) ],
		"$name: asking again finishes the job");
	return;
}

for my $kind (sort keys %TABLES)
{
	sql($db, $TABLES{$kind});
	sql($db, q{INSERT INTO t SELECT n, 'B' || n FROM generate_series(1, 100) n});
	my @commands = switch_commands($db, 'i', 'killidx');

	for my $goes_on (1, 0)
	{
		for my $n (0 .. $#commands)
		{
			fail_at($n, $_, $goes_on,
				"$kind to $_, " . ($goes_on ? 'going on after' : 'stopping at') . " command $n")
			  for qw(killidx btree);
		}
	}
}

# A killidx beside a primary key, and the way back.
sql($db, 'DROP TABLE t; CREATE TABLE t (a int CONSTRAINT i PRIMARY KEY)');
my @only_key = indexes();
interrupt(switch_commands($db, 'i', 'killidx'));
sql($db, $_) for switch_commands($db, 'i', 'killidx');
my @beside = grep { /USING killidx/ } indexes();
like("@beside", qr/\ACREATE INDEX \w+ ON public.t USING killidx \(a\)\|t\|[^ ]*\z/,
	'beside a key: one valid killidx after a failed build');

my ($beside) = $beside[0] =~ /INDEX (\w+)/;
interrupt(switch_commands($db, $beside, 'btree'));
sql($db, $_) for switch_commands($db, $beside, 'btree');
is_deeply([ indexes() ], \@only_key, 'beside a key: a failed drop is finished');

# A transaction that stays open must not make writers queue behind a command.  The
# writer below would wait for ever if the command did.
sub gives_way
{
	my ($command, $name) = @_;

	sql($blocker, 'BEGIN; INSERT INTO t VALUES (1000)');
	$db->start($command);
	wait_for_lock($blocker, $db);
	sql($node, 'INSERT INTO t SELECT max(a) + 1 FROM t');
	like(($db->outcome)[1], qr/could not lock table public\.t/, "$name gives way");
	sql($blocker, 'ROLLBACK');
	sql($db, $command);
	return;
}

sql($db, $TABLES{partitioned});
my @commands = switch_commands($db, 'i', 'killidx');
sql($db, $_) for @commands[ 0 .. $#commands - 3 ];
gives_way($commands[-3], 'the build of a parent');
sql($blocker, 'BEGIN; INSERT INTO t VALUES (1000)');
is(sql($db, $commands[-2]), '', 'the swap does not wait for a writer');
sql($blocker, 'ROLLBACK');
gives_way($commands[-1], 'the drop of a partitioned index');

sql(
	$db, q{
	DROP TABLE t;
	CREATE TABLE t (a int NOT NULL);
	INSERT INTO t VALUES (1);
	SET client_min_messages = error;
	CREATE UNIQUE INDEX i ON t USING killidx (a);
	ALTER TABLE t REPLICA IDENTITY USING INDEX i});
my @before = indexes();
@commands = switch_commands($db, 'i', 'btree');
sql($db, $commands[0]);
gives_way($commands[1], 'the swap of a replica identity');
sql($db, $commands[2]);
is_deeply([ indexes() ], [ with_method('btree', @before) ], 'which the btree then is');

done_testing();
