package Bench::Group::Writes;

# Builds, inserts, updates and VACUUM, with nothing holding back the horizon.

use strict;
use warnings;

use Bench::Group::Reads;
use Bench::Instructions;
use Bench::Query;
use Bench::Rates qw(compare_writes);

my $INSERTED_ROWS = 300_000;
my $WAL_ROWS = 200_000;

my @BOTH = qw(default preloaded);

sub workloads
{
	return (
		{ name => 'build', configs => [qw(default large)], run => \&_build },
		_inserts('random', [ @BOTH, 'large' ], 'hashint4(n) AS a'),
		_inserts('ascending', [ @BOTH, 'large' ], 'n AS a'),
		_inserts('duplicates', \@BOTH, 'hashint4(n) & 1023 AS a'),
		_inserts('text', \@BOTH, q{'user-' || left(md5(n::text), 16) AS a}),
		_inserts('uuid', \@BOTH, 'md5(n::text)::uuid AS a'),
		_inserts('two-columns', \@BOTH, 'hashint4(n) & 127 AS a', 'n::int8 AS b'),
		_writers('writers-random', \@BOTH, 8, 'insert-random'),
		_writers('writers-ascending', ['default'], 32, 'insert-ascending'),
		{ name => 'queue', configs => [ @BOTH, 'instructions' ], run => \&_queue },
		{ name => 'hot-updates', configs => [qw(default instructions)], run => \&_hot_updates },
		{ name => 'standard', configs => [ @BOTH, qw(large instructions) ], run => \&_standard },
		{ name => 'vacuum', configs => [qw(default large instructions)], run => \&_vacuum },
		{ name => 'vacuum-wal', configs => ['default'], run => \&_vacuum_wal },
		{ name => 'refill-wal', configs => ['default'], run => \&_refill_wal }
	);
}

sub _build
{
	my ($bench) = @_;
	Bench::Group::Reads::load_numbers($bench);
	my $rows = $bench->db->query('SELECT count(*) FROM numbers');
	my $samples = $bench->alternate($bench->bulk_rounds,
		sub { (rate => $rows / $bench->create_index(shift, 'numbers', 'number')) });
	return $bench->report('Rows/s', $samples->{rate});
}

# One INSERT into an empty table.  @keys are expressions over a row's number n.
sub _inserts
{
	my ($name, $configs, @keys) = @_;
	return { name => "insert-$name", configs => $configs, run => sub { _insert(shift, @keys) } };
}

sub _insert
{
	my ($bench, @keys) = @_;
	my $db = $bench->db;
	my $rows = $bench->scaled($INSERTED_ROWS);
	$bench->fresh_data('source', keys => join(', ', @keys), rows => $rows);

	my $samples = $bench->alternate(
		$bench->bulk_rounds,
		sub {
			my ($side, $round) = @_;
			$db->query('DROP TABLE IF EXISTS target; CREATE TABLE target (LIKE source)');
			$bench->create_index($side, 'target', join ', ', map { /(\w+)$/x } @keys);
			my ($seconds, $wal) =
			  $db->with_wal_bytes(sub { $db->seconds_for('INSERT INTO target TABLE source') });
			$bench->check_contents($side, 'target', 'a IS NOT NULL') if $round == 1;
			return (rate => $rows / $seconds, wal => $wal / $rows);
		}
	);
	$bench->report('Rows/s', $samples->{rate});
	$bench->report('WAL bytes for each', $samples->{wal});
	return;
}

sub _fifo_set_up
{
	my ($bench) = @_;
	return sub {
		$bench->add_data('fifo', rows => 1000);
		$bench->create_index(shift, 'fifo', 'id');
	};
}

sub _writers
{
	my ($name, $configs, $clients, $script) = @_;
	my $run = sub {
		my ($bench) = @_;
		compare_writes($bench, Bench::Query->new(script => $script, scan => 'any'),
			_fifo_set_up($bench),
			unit => 'transactions', label => "$clients clients", clients => $clients,
			table => 'fifo', condition => 'id > 0');
	};
	return { name => $name, configs => $configs, run => $run };
}

# The VACUUM before each turn shows btree at its best.
sub _queue
{
	my ($bench) = @_;
	return compare_writes($bench, Bench::Query->new(script => 'fifo', scan => 'any'),
		_fifo_set_up($bench),
		unit => 'jobs', before => 'VACUUM fifo', wal => 1,
		table => 'fifo', condition => 'id > 0');
}

# The second index keeps the updates from being HOT.
sub _hot_updates
{
	my ($bench) = @_;
	my $set_up = sub {
		my ($side) = @_;
		$bench->add_data('counters');
		$bench->create_key($side, 'counters', 'id');
		$bench->create_index($side, 'counters', 'hits', suffix => '_hits');
	};
	return compare_writes($bench,
		Bench::Query->new(script => 'counter-update', scan => 'any', sample => { id => 1 }),
		$set_up,
		unit => 'updates', wal => 1, table => 'counters', condition => 'id > 0');
}

sub _standard
{
	my ($bench) = @_;
	my $script = Bench::Query->new(
		builtin => 'tpcb-like',
		forced => 0,
		sql => 'UPDATE pgbench_accounts SET abalance = 0 WHERE aid = 1'
	);
	my $set_up = sub {
		$bench->add_data('accounts', scale => $bench->scaled(3));
		$bench->create_key(shift, 'pgbench_accounts', 'aid');
	};
	return compare_writes($bench, $script, $set_up,
		unit => 'transactions', wal => 1, table => 'pgbench_accounts', condition => 'aid > 0');
}

sub _vacuum
{
	my ($bench) = @_;
	my $rows = $bench->scaled(500_000);
	my $is_counted = $bench->is_config('instructions');
	my $samples = $bench->alternate(
		$is_counted ? 1 : $bench->bulk_rounds,
		sub {
			my ($side, $round) = @_;
			$bench->fresh_data('numbers', rows => $rows, probes => 1, padding => 0);
			$bench->create_index($side, 'numbers', 'number');
			$bench->db->query('DELETE FROM numbers WHERE number % 5 = 0');
			my $value =
				$is_counted
			  ? Bench::Instructions->new($bench->server)->of_statement('VACUUM numbers')
			  : $rows / $bench->db->seconds_for('VACUUM numbers');
			$bench->check_contents($side, 'numbers', 'number > 0') if $round == 1;
			return (value => $value);
		}
	);
	return $bench->report($is_counted ? 'Instructions' : 'Table rows/s', $samples->{value});
}

# Makes a side's table anew, and deletes some of its rows.  The checkpoint comes
# first, so that no later change needs a full-page image.  Returns how many went.
sub _thin_out
{
	my ($bench, $side, $key, $condition) = @_;
	$bench->db->query('CHECKPOINT');
	$bench->fresh_data('letters', key => $key, rows => $bench->scaled($WAL_ROWS));
	$bench->create_index($side, 'letters', 'number');
	return $bench->db->query(
		"WITH gone AS (DELETE FROM letters WHERE $condition RETURNING 1) SELECT count(*) FROM gone");
}

sub _wal_of
{
	my ($db, $statement) = @_;
	return ($db->with_wal_bytes(sub { $db->query($statement); 1 }))[1];
}

sub _vacuum_wal
{
	my ($bench) = @_;
	my $samples = $bench->alternate(
		1,
		sub {
			my ($side) = @_;
			my $rows = _thin_out($bench, $side, 'hashint4(n)', 'number % 5 = 0');
			my $wal = _wal_of($bench->db, 'VACUUM letters');
			$bench->check_contents($side, 'letters', 'number > 0');
			return (wal => $wal / $rows);
		}
	);
	return $bench->report('WAL bytes for each deleted row', $samples->{wal});
}

# New rows take the place of a third of each heap page, and so their TIDs belong
# in the middle of posting lists.
sub _refill_wal
{
	my ($bench) = @_;
	my $samples = $bench->alternate(
		1,
		sub {
			my ($side) = @_;
			my $rows = _thin_out($bench, $side, 'abs(hashint4(n) % 100)',
				'(ctid::text::point)[1]::int % 3 = 0');
			my $vacuum = _wal_of($bench->db, 'VACUUM letters');
			my $insert = _wal_of($bench->db,
				"INSERT INTO letters SELECT abs(hashint4(-n) % 100), 'x' FROM generate_series(1, $rows) n");
			$bench->check_contents($side, 'letters', 'number > 0');
			return (vacuum => $vacuum / $rows, insert => $insert / $rows);
		}
	);
	$bench->report('VACUUM, WAL bytes for each deleted row', $samples->{vacuum});
	$bench->report('INSERT, WAL bytes for each', $samples->{insert});
	return;
}

1;
