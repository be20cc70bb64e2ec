package Bench::Rates;

# Compares the two sides' rates on a pgbench script, in turns that are short
# enough for a drift in the machine's speed to hit both alike.  In the
# configuration "instructions" it counts those instead.
#
# %run holds what pgbench() takes, and:
#   label       what is measured, if the workload measures several things
#   unit        what a transaction is called, in the plural
#   repeats     how many transactions to count the instructions of (1000)
#   before      a statement to run before each turn, untimed
#   live        whether a lone client, too, stays connected through all turns
#   wal         whether to report the bytes of WAL too

use strict;
use warnings;

use Exporter qw(import);

use Bench::Instructions;

our @EXPORT_OK = qw(compare_on_one_table compare_on_own_tables compare_writes);

my $TURNS_PER_ROUND = 5;

# A cleaner needs some seconds of load before it starts to work.
my $CLEANER_ROUND_FACTOR = 3;

sub _label
{
	my ($measure, %run) = @_;
	return ucfirst join ', ', $run{label} // (), $measure;
}

sub _report
{
	my ($bench, $samples, %run) = @_;
	$bench->report(_label("$run{unit}/s", %run), $samples->{rate});
	$bench->report(_label('WAL bytes for each', %run), $samples->{wal}) if $run{wal};
	return;
}

sub _turn
{
	my ($bench, $query, %run) = @_;
	$bench->db->query($run{before}) if $run{before};
	my ($outcome, $wal) =
	  $bench->db->with_wal_bytes(sub { $query->run($bench->server, %run) });
	return (rate => $outcome->{rate}, wal => $wal / $outcome->{transactions});
}

# A lone client's rate would depend most on where the scheduler puts it.
sub _placed
{
	my ($bench, $clients, $code) = @_;
	return ($clients // 1) == 1 ? $bench->server->on_one_core($code) : $code->();
}

# All turns have equally many transactions, so that the start of a session
# weighs the same on both sides.  A first second on each side warms it up.
sub _short_turns
{
	my ($bench, $query, $switch, %run) = @_;
	my ($slower) = sort { $a <=> $b } map {
		$switch->($_);
		$query->run($bench->server, %run, seconds => 1)->{rate};
	} $bench->sides;
	my $transactions = $slower * $bench->option('seconds') / $TURNS_PER_ROUND;

	return $bench->alternate(
		$bench->rounds * $TURNS_PER_ROUND,
		sub {
			$switch->(shift);
			return _turn($bench, $query, %run, transactions => $transactions);
		}
	);
}

# Many clients stay connected, and the sides are switched under them each
# second.  A new backend's first query is slow, and a hundred of them would
# take a tenth of a short turn.  The first round pays for that, and is left out.
sub _live_turns
{
	my ($bench, $query, $switch, %run) = @_;
	my @turns = $bench->turns(1 + $bench->rounds * $bench->option('seconds'));
	my ($next, @rates) = (0);

	$switch->($turns[0]);
	$query->run(
		$bench->server,
		%run,
		seconds => @turns + 1,
		each_second => sub {
			my (undef, $rate) = @_;
			my $side = $turns[ $next++ ] or return;
			$switch->($turns[$next]) if $next < @turns && $turns[$next] != $side;
			push @{ $rates[ $side->{number} ] }, $rate if $next > 2;
			$bench->progress(q{.});
		}
	);
	return { rate => \@rates };
}

sub _count_instructions
{
	my ($bench, $query, $switch, %run) = @_;
	my $counter = Bench::Instructions->new($bench->server);
	my $samples = $bench->alternate(
		1,
		sub {
			$switch->(shift);
			return (count => $counter->per_transaction($query, %run));
		}
	);
	return $bench->report(_label('instructions', %run), $samples->{count});
}

sub _compare
{
	my ($bench, $query, $switch, %run) = @_;
	my $is_crowd = ($run{clients} // 1) > 1;
	for my $side ($bench->sides)
	{
		$switch->($side);
		$run{table}
		  ? $query->check_plan($bench->db, $side->{name})
		  : $query->check($bench->db, $side->{name});
	}
	if ($bench->is_config('instructions'))
	{
		return $is_crowd ? () : _count_instructions($bench, $query, $switch, %run);
	}

	my $turns = $is_crowd || $run{live} ? \&_live_turns : \&_short_turns;
	return _report($bench,
		_placed($bench, $run{clients}, sub { $turns->($bench, $query, $switch, %run) }),
		%run);
}

# For reads of a table that has both sides' indexes.
sub compare_on_one_table
{
	my ($bench, $query, %run) = @_;
	return _compare($bench, $query, sub { $bench->use_index_of(shift) }, %run);
}

# For reads, after the harness's separate_data().
sub compare_on_own_tables
{
	my ($bench, $query, %run) = @_;
	return _compare($bench, $query, sub { $bench->use_tables_of(shift) }, %run);
}

# A cleaner would work on killidx's table during btree's turns, so each round
# starts afresh with one side's tables alone.
sub _long_rounds
{
	my ($bench, $query, $set_up, %run) = @_;
	my $seconds = $CLEANER_ROUND_FACTOR * $bench->option('seconds');
	return $bench->alternate(
		$bench->rounds(0.6),
		sub {
			my ($side) = @_;
			$bench->drop_data;
			$set_up->($side);
			$query->check_plan($bench->db, $side->{name});
			my %turn = _turn($bench, $query, %run, seconds => $seconds);
			$bench->check_contents($side, @run{qw(table condition)});
			return %turn;
		}
	);
}

# For writes.  $set_up->($side) adds a side's tables.  Afterwards the rows of
# $run{table} that meet $run{condition} are looked for through its index.
sub compare_writes
{
	my ($bench, $query, $set_up, %run) = @_;
	if ($bench->is_config('preloaded'))
	{
		my $rounds = sub { _long_rounds($bench, $query, $set_up, %run) };
		return _report($bench, _placed($bench, $run{clients}, $rounds), %run);
	}

	$bench->separate_data($set_up);
	compare_on_own_tables($bench, $query, %run);
	for my $side ($bench->sides)
	{
		$bench->use_tables_of($side);
		$bench->check_contents($side, @run{qw(table condition)});
	}
	return;
}

1;
