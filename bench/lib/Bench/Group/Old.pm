package Bench::Group::Old;

# Reads and writes while an old transaction is open.

use strict;
use warnings;

use Bench::Group::Dead;
use Bench::Group::Small;
use Bench::OldTransaction;
use Bench::Query;
use Bench::Session;

# In seconds: the load runs unhindered for "before", then beside the old
# transaction for "held" and a "window" that is measured, then for "after".
my %SHORT_RUN = (before => 2, held => 4, window => 2);

sub workloads
{
	return (
		queue(
			'old-queue',
			configs => [qw(untuned default preloaded)],
			before => 4, held => 15, window => 3, after => 3, plot => 1
		),
		(map { queue("old-queue-$_", %SHORT_RUN, kind => $_) } qw(writer feedback)),
		counters(
			'old-counters',
			configs => [qw(untuned default)],
			before => 3, held => 8, window => 3, plot => 1
		),
		{ name => 'old-first-row', configs => [qw(default large)], run => \&_first_row },
		{ name => 'old-first-row-standby', configs => ['default'], run => \&_on_standby }
	);
}

# Loads the events, begins an old transaction, which is returned, and deletes the
# first ones.  The sides can share the table, since no scan can prune it.
sub _delete_behind_old_transaction
{
	my ($bench) = @_;
	my $old = Bench::OldTransaction->new($bench->server, 'reader');
	Bench::Group::Dead::load_events($bench, $bench->sides);
	$old->begin;
	Bench::Group::Dead::delete_events($bench);
	return $old;
}

sub _first_row
{
	my ($bench) = @_;
	my $query = Bench::Group::Dead::first_rows($bench, 'index');
	my $old = _delete_behind_old_transaction($bench);

	# This sets the rows' hint bits, which the first side would otherwise pay for.
	$bench->db->query('SELECT count(payload) FROM events');
	my $samples = $bench->alternate(
		1,
		sub {
			my ($side) = @_;
			$bench->use_index_of($side);
			my ($first, $settled) =
			  $query->first_and_settled_cost($bench->db, $side->{name});
			$query->check($bench->db, $side->{name});
			return (%{$settled}, first_ms => $first->{ms});
		}
	);
	$old->end;

	$bench->report('First run, ms', $samples->{first_ms});
	$bench->report('Fourth run, ms', $samples->{ms});
	$bench->report('Fourth run, buffers', $samples->{buffers});
	return;
}

sub _on_standby
{
	my ($bench) = @_;
	my $query = Bench::Group::Dead::first_rows($bench, 'index');
	$bench->drop_data;
	my $standby = $bench->server->standby;
	my $old = _delete_behind_old_transaction($bench);

	my $samples = $bench->alternate(
		1,
		sub {
			my ($side) = @_;
			$bench->use_index_of($side);
			$query->cost($bench->db, $side->{name}) for 1 .. 3;
			$standby->catch_up;
			my $cost = $query->cost($standby->db, $side->{name});
			$query->check($standby->db, $side->{name});
			return %{$cost};
		}
	);
	$old->end;
	return $bench->report('First run on the standby, buffers', $samples->{buffers});
}

# The job queue as a workload, with the phases and variations in %load.
sub queue
{
	my ($name, %load) = @_;
	my $set_up = sub {
		my ($bench, $side) = @_;
		$bench->add_data('jobs', rows => 1000);
		$bench->create_index($side, 'jobs', 'state, queue, priority, scheduled_at, id');
	};
	return _workload(
		$name,
		title => 'Job queue',
		unit => 'jobs/s',
		clients => 4,
		set_up => $set_up,
		query => { script => 'queue', scan => 'any' },
		contents => [ 'jobs', q{state = 'available'} ],
		%load
	);
}

# Likewise the table of counters.
sub counters
{
	my ($name, %load) = @_;
	return _workload(
		$name,
		title => '20 counters',
		unit => 'updates/s',
		clients => 2,
		set_up => \&Bench::Group::Small::add_counters,
		query => { script => 'counter-update', scan => 'any', sample => { id => 1 } },
		contents => [ 'counters', 'id > 0' ],
		%load
	);
}

sub _workload
{
	my ($name, %load) = @_;
	my $run = sub {
		my ($bench) = @_;
		_compare_timelines($bench, after => 0, %load,
			held => $bench->option('hold') // $load{held});
	};
	return {
		name => $name,
		configs => $load{configs} // ['default'],
		settings => { autovacuum => 'on' },
		run => $run
	};
}

# Runs one side's load, and returns its "rates" in each second and what it left.
# If the load goes on after the old transaction, a VACUUM runs as autovacuum's
# would.
sub _timeline
{
	my ($bench, $side, %load) = @_;
	my ($table) = @{ $load{contents} };
	my $query = Bench::Query->new(%{ $load{query} });
	$bench->drop_data;
	$load{set_up}->($bench, $side);
	$query->check_plan($bench->db, $side->{name});

	my $old = Bench::OldTransaction->new($bench->server, $load{kind} // 'reader');
	my $vacuum = Bench::Session->new($bench->server);
	my @events = ([ $load{before}, sub { $old->begin } ]);
	push @events, [ $load{ends}, sub { $old->end; $vacuum->start("VACUUM $table") } ]
	  if $load{after};

	# pgbench may stop before it reports its last second, so it runs one more.
	my ($seconds, @rates) = ($load{ends} + $load{after});
	$query->run(
		$bench->server,
		clients => $load{clients},
		seconds => $seconds + 1,
		each_second => sub {
			my ($time, $rate) = @_;
			push @rates, int $rate while @rates < $time;
			(shift @events)->[1]->() while @events && $events[0][0] <= $time;
			$bench->progress(q{.});
		}
	);

	my %outcome = (rates => [ @rates[ 0 .. $seconds - 1 ] ]);
	$bench->check_contents($side, @{ $load{contents} });
	$load{after} ? $vacuum->finish : $old->end;
	return %outcome;
}

sub _compare_timelines
{
	my ($bench, %load) = @_;
	my $measured = $load{before} + $load{held};
	my $ends = $measured + $load{window};

	my $samples = $bench->alternate(
		$bench->rounds(0.2),
		sub {
			my ($side, $round) = @_;
			my %outcome = _timeline($bench, $side, %load, ends => $ends);
			my @rates = @{ delete $outcome{rates} };
			return (
				%outcome,
				$round == 1 ? (all => \@rates) : (),
				free => [ @rates[ 1 .. $load{before} - 1 ] ],    # the first warms up
				hindered => [ @rates[ $measured .. $ends - 1 ] ]
			);
		}
	);

	$bench->report("Before it, $load{unit}", $samples->{free});
	$bench->report("After $load{held} s, $load{unit}", $samples->{hindered});
	$bench->report_timeline(%load{qw(title unit)},
		rates => $samples->{all}, begins => $load{before}, ends => $ends)
	  if $load{plot};
	return;
}

1;
