package Bench::Group::Reads;

# Reads of clean, all-visible tables.  Both sides index the same table.

use strict;
use warnings;

use List::Util qw(min);

use Bench::Query;
use Bench::Rates qw(compare_on_one_table);

my $ROWS = 1_000_000;
my $PROBES = 100_000;
my $SCATTERED_ROWS = 2000;

my @ALL_SIZES = (configs => [qw(default large instructions)]);

sub workloads
{
	return (
		_accounts('range', 50, script => 'range'),
		_accounts('range-sum', 50, script => 'range-sum'),
		_accounts('range-count', 50, script => 'range-count', scan => 'index_only'),
		_accounts(
			'select-only', 1000,
			builtin => 'select-only',
			sql => 'SELECT abalance FROM pgbench_accounts WHERE aid = :aid'
		),
		{ name => 'skip-scan', configs => [qw(default instructions)], run => \&_skip_scan },
		_join_by_key('uuid', 'uuid'),
		_join_by_key('text', 'name'),
		{ name => 'scattered-sum', @ALL_SIZES, run => \&_scattered },
		{ name => 'scattered-live', configs => ['large'], run => sub { _scattered(shift, live => 1) } },
		{ name => 'scattered-cold', configs => ['default'], run => \&_scattered_cold },
		{ name => 'join-int4', configs => [qw(default large)], run => \&_join_by_number }
	);
}

sub _accounts
{
	my ($name, $repeats, %query) = @_;
	my $run = sub {
		my ($bench) = @_;
		my $scale = $bench->scaled($ROWS / 100_000);
		my $query = Bench::Query->new(
			%query,
			variables => $query{builtin} ? {} : { scale => $scale },
			sample => { aid => 54_321 }
		);
		$bench->shared_data('accounts', scale => $scale);
		$bench->shared_indexes('pgbench_accounts', 'aid', unique => 1);
		compare_on_one_table($bench, $query, unit => 'queries', repeats => $repeats);
	};
	return { name => $name, @ALL_SIZES, run => $run };
}

sub _load
{
	my ($bench, $name, %variables) = @_;
	my $rows = $bench->scaled($ROWS);
	return $bench->shared_data($name, %variables,
		rows => $rows, probes => min($rows, $PROBES));
}

sub load_keys
{
	my ($bench) = @_;
	return _load($bench, 'keys');
}

sub load_numbers
{
	my ($bench) = @_;
	return _load($bench, 'numbers', padding => 60);
}

sub _skip_scan
{
	my ($bench) = @_;
	my $query = Bench::Query->new(
		script => 'skip-scan',
		scan => 'index_only',
		sample => { tenant => 42 }
	);
	load_keys($bench);
	$bench->shared_indexes('keys', 'number, tenant');
	return compare_on_one_table($bench, $query, unit => 'queries', repeats => 5);
}

# Checks a query on each side, which also warms the caches.  Then returns the
# samples of $measure->().
sub _single_runs
{
	my ($bench, $query, $rounds, $measure) = @_;
	for my $side ($bench->sides)
	{
		$bench->use_index_of($side);
		$query->check($bench->db, $side->{name});
	}
	return $bench->alternate(
		$rounds,
		sub {
			$bench->use_index_of(shift);
			return (value => $measure->());
		}
	)->{value};
}

sub _join
{
	my ($bench, $table, $column) = @_;
	my $probes = $bench->db->query('SELECT count(*) FROM probes');
	my $query = Bench::Query->new(
		scan => 'index_only',
		sql => "SELECT count(*) FROM probes JOIN $table USING ($column)"
	);
	$bench->shared_indexes($table, $column);
	return $bench->report('Probes/s',
		_single_runs($bench, $query, $bench->rounds(1.6),
			sub { $probes / $query->seconds($bench->db) }));
}

sub _join_by_key
{
	my ($type, $column) = @_;
	my $run = sub {
		my ($bench) = @_;
		load_keys($bench);
		_join($bench, 'keys', $column);
	};
	return { name => "join-$type", configs => ['default'], run => $run };
}

sub _join_by_number
{
	my ($bench) = @_;
	load_numbers($bench);
	return _join($bench, 'numbers', 'number');
}

# The numbers are spread evenly over the 32-bit integers.
sub _scattered_width
{
	my ($bench) = @_;
	return min(2**30 - 1, int(2**32 * $SCATTERED_ROWS / $bench->scaled($ROWS)));
}

sub _scattered
{
	my ($bench, %run) = @_;
	my $query = Bench::Query->new(
		script => 'scattered-sum',
		variables => { width => _scattered_width($bench) },
		sample => { low => 0 }
	);
	load_numbers($bench);
	$bench->shared_indexes('numbers', 'number');
	return compare_on_one_table($bench, $query, %run, unit => 'queries', repeats => 50);
}

sub _scattered_cold
{
	my ($bench) = @_;
	my $query = Bench::Query->new(
		sql => 'SELECT sum(position) FROM numbers WHERE number BETWEEN 0 AND '
		  . _scattered_width($bench));
	load_numbers($bench);
	$bench->shared_indexes('numbers', 'number');

	my $samples = _single_runs(
		$bench, $query,
		$bench->rounds(0.6),
		sub {
			$bench->server->restart_with_cold('numbers');
			$bench->db->query('EXPLAIN SELECT FROM numbers');    # loads the catalogs
			return 1 / $query->seconds($bench->db);
		}
	);
	return $bench->report('Queries/s', $samples);
}

1;
