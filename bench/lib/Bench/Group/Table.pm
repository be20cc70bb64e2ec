package Bench::Group::Table;

# What churn leaves in the table, with autovacuum on at its defaults unless a
# workload is about the cleaner's passes alone.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(max sum0);

use Bench::Query;

my $JOBS_PER_SECOND = 3000;
my $QUEUE_SECONDS = 15;
my $IDLE_SECONDS = 10;

sub workloads
{
	my %settings = (settings => { autovacuum => 'on' });
	return (
		{ name => 'table-queue', configs => [qw(default preloaded)], run => \&_queue, %settings },
		{ name => 'table-burst', configs => ['preloaded'], run => \&_burst, %settings },
		{   name => 'table-scattered',
			configs => ['preloaded'],
			run => \&_scattered,
			settings => { autovacuum => 'off' }
		}
	);
}

# The restart gives autovacuum's clock the same start on both sides.
sub _start_afresh
{
	my ($bench, @data) = @_;
	$bench->drop_data;
	$bench->server->restart;
	return $bench->add_data(@data);
}

sub _queue
{
	my ($bench) = @_;
	my $samples = $bench->alternate(
		1,
		sub {
			my ($side) = @_;
			_start_afresh($bench, 'fifo', rows => 1000);
			$bench->create_index($side, 'fifo', 'id');

			my $largest = 0;
			my $outcome = Bench::Query->new(script => 'fifo', scan => 'any')->run(
				$bench->server,
				clients => 2,
				throttle => $JOBS_PER_SECOND,
				seconds => $bench->option('hold') // $QUEUE_SECONDS,
				each_second => sub { $largest = max($largest, $bench->db->pages('fifo')) }
			);
			my %pages = (
				table => max($largest, $bench->db->pages('fifo')),
				index => $bench->db->pages($side->{name})
			);
			$bench->check_contents($side, 'fifo', 'id > 0');
			return (%pages, rate => $outcome->{rate});
		}
	);
	$bench->report('Table pages at their most', $samples->{table});
	$bench->report('Index pages at the end', $samples->{index});
	$bench->report('Jobs/s reached', $samples->{rate});
	return;
}

# Runs VACUUM and returns what it removed from the side's index and the table.
# It gives the count for each index only at the level debug2.
sub _leftovers
{
	my ($bench, $side, $table) = @_;
	my $log = $bench->server->psql('--command=SET client_min_messages = debug2',
		"--command=VACUUM (VERBOSE, INDEX_CLEANUP on, PARALLEL 0) $table");

	my $index = qr/index \s "$side->{name}" \s now \s contains .* \n/x;
	my @entries = $log =~ /$index DETAIL: \s+ (\d+) \s index \s row/gx;
	my ($pointers) = $log =~ /(\d+) \s dead \s item \s identifiers/x;
	croak "cannot find the counts in VACUUM's report:\n$log"
	  if !defined $pointers || $pointers && !@entries;
	return (entries => sum0(@entries), pointers => $pointers);
}

sub _burst
{
	my ($bench) = @_;
	my $rows = $bench->scaled(300_000);
	my $update = Bench::Query->new(
		script => 'items',
		scan => 'any',
		variables => { rows => $rows }
	);
	my $samples = $bench->alternate(
		1,
		sub {
			my ($side) = @_;
			_start_afresh($bench, 'items', rows => $rows);
			$bench->create_index($side, 'items', 'score');
			$update->run($bench->server, clients => 2, transactions => $rows / 10);
			sleep($bench->option('hold') // $IDLE_SECONDS);
			my %leftovers = _leftovers($bench, $side, 'items');
			$bench->check_contents($side, 'items', 'score >= 0');
			return %leftovers;
		}
	);
	$bench->report('Dead line pointers left', $samples->{pointers});
	$bench->report('Dead index entries left', $samples->{entries});
	return;
}

# No VACUUM runs, and no scan of the index, so only the cleaner's passes can
# remove an entry before its leaf is full.
sub _scattered
{
	my ($bench) = @_;
	my $rows = $bench->scaled(3_000_000);
	my $updates = $rows / 20;
	my $update = Bench::Query->new(
		script => 'items',
		scan => 'any',
		variables => { rows => $rows }
	);
	my $samples = $bench->alternate(
		$bench->rounds(0.6),
		sub {
			my ($side) = @_;
			_start_afresh($bench, 'items', rows => $rows);
			$bench->create_index($side, 'items', 'score');
			my $outcome = $update->run($bench->server, transactions => $updates);
			sleep($bench->option('hold') // $IDLE_SECONDS);
			my %leftovers = _leftovers($bench, $side, 'items');
			$bench->check_contents($side, 'items', 'score >= 0');
			return (
				rate => $outcome->{rate},
				left => 1000 * $leftovers{entries} / $outcome->{transactions});
		}
	);
	$bench->report('Entries left for VACUUM, of 1,000 updates', $samples->{left});
	$bench->report('Updates/s', $samples->{rate});
	return;
}

1;
