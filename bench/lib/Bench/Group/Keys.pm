package Bench::Group::Keys;

# Applications with hot rows and their keys kept, beside an old snapshot.  The
# btree side has only the keys, and the other a killidx beside the hot ones.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(pairs);

use Bench::OldTransaction;
use Bench::Pgbench qw(pgbench);

# Seconds for each measured rate.
my $WINDOW = 4;

# Each has its tables in bench/setup, and the keys that get a killidx.  Buffers are
# counted over "sample" transactions, twice within "transactions", and rates are
# taken after "held" seconds.  "balances" must be true after any run.
my @LOADS = (
	standard => {
		data => 'standard',
		sizes => sub { (scale => shift->scaled(2)) },
		run => { builtin => 'tpcb-like' },
		beside => [ pgbench_branches => 'bid', pgbench_tellers => 'tid' ],
		transactions => 80_000, sample => 2000, held => 60,
		balances => '(SELECT sum(tbalance) FROM pgbench_tellers) = (SELECT sum(delta) FROM pgbench_history)'
	},
	upserts => {
		data => 'limits',
		run => { script => 'upsert' },
		beside => [ limits => 'id' ],
		transactions => 80_000, sample => 2000, held => 60,
		balances => '(SELECT count(*) FROM limits) = 20'
	},
	sessions => {
		data => 'sessions',
		run => { script => 'session-expiry' },
		beside => [ sessions => 'id' ],
		transactions => 80_000, sample => 2000, held => 20,
		balances => '(SELECT count(*) FROM sessions) = 10000'
	},
	orders => {
		data => 'orders',
		sizes => sub { (items => $_[0]->scaled(100_000), customers => $_[0]->scaled(3000)) },
		run => { script => 'orders' },
		beside => [
			warehouse => 'w', district => 'w, d', new_order => 'w, d, o',
			customer => 'w, d, c', stock => 'w, i'
		],
		transactions => 50_000, sample => 2000, held => 60,
		balances => '(SELECT sum(next_o - 1) FROM district) = (SELECT count(*) FROM orders)'
	}
);

sub workloads
{
	my @workloads;
	for my $pair (pairs @LOADS)
	{
		my ($name, $load) = @{$pair};
		my %common = (settings => { autovacuum => 'on' });
		push @workloads,
		  {
			%common,
			name => "keys-$name",
			configs => ['default'],
			run => sub { _compare_buffers(shift, $load) }
		  },
		  {
			%common,
			name => "keys-$name-rate",
			configs => [qw(untuned default)],
			run => sub { _compare_rates(shift, $load) }
		  };
	}
	return @workloads;
}

# Loads a side's tables, and returns a function that runs the load on them.
sub _set_up
{
	my ($bench, $side, $load) = @_;
	my %sizes = $load->{sizes} ? $load->{sizes}->($bench) : ();
	$bench->fresh_data($load->{data}, %sizes);
	for my $key ($side->{method} eq 'btree' ? () : pairs @{ $load->{beside} })
	{
		$bench->db->query("CREATE INDEX ON $key->[0] USING $side->{method} ($key->[1])");
	}
	return sub { pgbench($bench->server, %{ $load->{run} }, variables => \%sizes, @_) };
}

sub _finish
{
	my ($bench, $old, $load) = @_;
	$old->end;
	croak "not true: $load->{balances}" if !$bench->db->query("SELECT $load->{balances}");
	return;
}

# The buffer accesses to the tables and their indexes, and the runs of autovacuum.
# A process reports them when it exits, so this waits for those that are at work.
sub _counters
{
	my ($bench) = @_;
	$bench->db->query('SELECT pg_stat_force_next_flush()');
	$bench->db->wait_for(<<~'SQL');
		count(*) = 0 FROM pg_stat_activity
		WHERE application_name = 'pgbench' OR backend_type = 'autovacuum worker'
		SQL
	my ($row) = $bench->db->rows(<<~'SQL');
		SELECT sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0)),
			sum(autovacuum_count + autoanalyze_count)
		FROM pg_statio_user_tables JOIN pg_stat_user_tables USING (relid)
		SQL
	return @{$row};
}

# A sample that autovacuum has added to is taken again.
sub _buffers_for_each
{
	my ($bench, $run, $transactions) = @_;
	my ($before, $vacuums_before) = _counters($bench);
	$run->(transactions => $transactions);
	my ($after, $vacuums) = _counters($bench);
	return _buffers_for_each($bench, $run, $transactions) if $vacuums != $vacuums_before;
	return ($after - $before) / $transactions;
}

sub _compare_buffers
{
	my ($bench, $load) = @_;
	my ($half, $sample) = map { $bench->scaled($_) } $load->{transactions} / 2, $load->{sample};

	my $samples = $bench->alternate(
		1,
		sub {
			my $run = _set_up($bench, shift, $load);
			my $old = Bench::OldTransaction->new($bench->server, 'reader');
			$run->(transactions => 2 * $sample);
			my %buffers = (calm => _buffers_for_each($bench, $run, $sample));
			$old->begin;
			for my $stage (qw(halfway end))
			{
				$run->(transactions => $half - $sample);
				$buffers{$stage} = _buffers_for_each($bench, $run, $sample);
			}
			_finish($bench, $old, $load);
			return %buffers;
		}
	);
	$bench->report('Calm, buffers', $samples->{calm});
	$bench->report("After $half transactions, buffers", $samples->{halfway});
	$bench->report('After ' . 2 * $half . ', buffers', $samples->{end});
	return;
}

sub _compare_rates
{
	my ($bench, $load) = @_;
	my $held = $bench->option('hold') // $load->{held};

	my $samples = $bench->alternate(
		$bench->rounds(0.2),
		sub {
			my $run = _set_up($bench, shift, $load);
			my $rate_over = sub { $run->(clients => 2, seconds => shift)->{rate} };
			my $old = Bench::OldTransaction->new($bench->server, 'reader');
			$rate_over->(1);
			my $calm = $rate_over->($WINDOW);
			$old->begin;
			$rate_over->($held);
			my $hindered = $rate_over->($WINDOW);
			_finish($bench, $old, $load);
			return (calm => $calm, hindered => $hindered, share => $hindered / $calm);
		}
	);
	$bench->report('Calm, transactions/s', $samples->{calm});
	$bench->report("After $held s, transactions/s", $samples->{hindered});
	$bench->report('As a share of the calm rate', $samples->{share});
	return;
}

1;
