# Runs random histories on two like tables, one with a btree and one with a
# killidx.  Every statement must give the same rows on both, and keep within the
# bounds on buffers and WAL, which are read from docs/costs.md.
#
# KILLIDX_SEED is the first seed, and KILLIDX_SEEDS how many to try.  Every
# statement is written to the test's log with its costs, so the log of a single
# seed shows how to reproduce it.  Even seeds write compact WAL.
use strict;
use warnings;

use Carp qw(croak);
use JSON::PP qw(decode_json);
use Killidx::Manual;
use Killidx::Scenario;
use Killidx::Test;
use List::Util qw(max);
use Test::More;

my $FIRST_SEED = $ENV{KILLIDX_SEED} // 1;
my $SEEDS = $ENV{KILLIDX_SEEDS} // 6;
my $TURNS = 80;
my @METHODS = qw(btree killidx);

my %BOUND_OF = map { $_->[0] => [ @{$_}[ 1 .. 3 ] ] } table_rows('costs', 'The bounds');

my %PLAN_OF = (
	seq => qr/"Seq Scan"/,
	index => qr/"Index Scan"/,
	only => qr/"Index (Only )?Scan"/,
	bitmap => qr/"Bitmap Index Scan"/);

sub for_method
{
	my ($sql, $method) = @_;
	my %word = (t => "t_$method", i => "i_$method", method => $method);

	return $sql =~ s/<(t|i|method)>/$word{$1}/gr;
}

sub blocks_of
{
	my ($part) = @_;
	return ($part->{'Shared Hit Blocks'} // 0) + ($part->{'Shared Read Blocks'} // 0);
}

# Runs a statement once, and returns a digest of its rows and its costs.  EXPLAIN
# discards rows, so the digest goes into a setting.  Rows are digested in order
# if the statement gives one.
sub measure
{
	my ($db, $step, $method) = @_;
	my $sql = for_method($step->{sql}, $method);
	my $keys = $step->{kind} eq 'read' && $sql =~ /ORDER BY/ ? q{md5(string_agg(k::text, ','))} : q{''};
	my $output = sql(
		$db, using($step->{scan} // 'seq') . qq{
		EXPLAIN (ANALYZE, BUFFERS, WAL, TIMING off, COSTS off, FORMAT json)
		WITH q AS ($sql)
		SELECT set_config('costs.answer',
		                  concat_ws(' ', count(*), sum(hashtext(q::text)), $keys), false)
		FROM q;
		SHOW costs.answer});
	my ($json, $answer) = $output =~ /\A(.*)\n(.*)\z/s;
	my $explained = decode_json($json)->[0];

	croak "not planned as a $step->{scan} scan: $sql\n$json"
	  if $step->{scan} && $json !~ $PLAN_OF{ $step->{scan} };
	return {
		answer => $answer,
		planning => blocks_of($explained->{Planning}),
		buffers => blocks_of($explained->{Plan}),
		wal => $explained->{Plan}{'WAL Bytes'}
	};
}

# A session fills its caches when it first plans with an index, and again after
# VACUUM or ANALYZE.  Those reads of the catalogs are no cost of the statement.
sub fill_caches
{
	my ($db) = @_;

	sql($db, for_method('EXPLAIN SELECT FROM <t> WHERE k IS NULL ORDER BY g, k', $_)) for @METHODS;
	return;
}

# Returns a line for the report if killidx's cost is out of bounds.
sub excess
{
	my ($cost, $btree, $killidx, $freed, $where) = @_;
	my ($factor, $allowance, $per_leaf) =
	  @{ $BOUND_OF{$cost} // croak "docs/costs.md has no bound for \"$cost\"" };

	return if $killidx <= $factor * $btree + $allowance + $per_leaf * $freed;
	return "$cost: btree $btree, killidx $killidx, $freed leaves freed, in $where";
}

# By how many leaves the killidx has shrunk since the last call.
sub leaves_freed
{
	my ($history, $db) = @_;
	my $before = $history->{leaves} // 0;

	$history->{leaves} = stat_of($db, 'i_killidx', 'leaf_pages');
	return max(0, $before - $history->{leaves});
}

# Runs a statement on both tables, adds its costs to the history's totals, and
# records what is wrong with it.
sub compare
{
	my ($history, $db, $step, $where) = @_;
	my %result = map { $_ => measure($db, $step, $_) } @METHODS;
	my $freed = leaves_freed($history, $db);
	my %costs = map { $_ => [ $result{btree}{$_}, $result{killidx}{$_} ] } qw(planning buffers wal);

	note "  $step->{kind} $step->{name}, ", join ', ',
	  map { "$_ $costs{$_}[0]/$costs{$_}[1]" } qw(planning buffers wal);
	note "  $freed leaves freed" if $freed;
	for my $method (@METHODS)
	{
		$history->{buffers}{$method} += $result{$method}{planning} + $result{$method}{buffers};
		$history->{wal}{$method} += $result{$method}{wal};
	}
	push @{ $history->{wrong} }, $where if $result{btree}{answer} ne $result{killidx}{answer};
	push @{ $history->{excesses} },
	  excess('Buffers to plan a statement', @{ $costs{planning} }, $freed, $where);
	push @{ $history->{excesses} },
	  excess('Buffers to run a `SELECT` or `DELETE`', @{ $costs{buffers} }, $freed, $where)
	  if $step->{sql} =~ /\A(?:SELECT|DELETE)/;
	return;
}

# VACUUM removes from the btree what scans have already removed from the killidx,
# so its WAL belongs to the history too.
sub maintain
{
	my ($history, $db, $sql) = @_;

	for my $method (@METHODS)
	{
		my $start = sql($db, 'SELECT pg_current_wal_insert_lsn()');

		$history->{wal}{$method} +=
		  sql($db, for_method($sql, $method) . "; SELECT pg_current_wal_insert_lsn() - '$start'");
	}
	return;
}

sub run_history
{
	my ($node, $scenario, $sessions) = @_;
	my $history = { wrong => [], excesses => [] };
	my ($number, %has_caches);

	for my $step ((map { $scenario->next_steps } 1 .. $TURNS), $scenario->last_steps)
	{
		my $who = $step->{session} // 'main';
		my $db = $sessions->{$who} //= session($node);
		my $where = sprintf 'step %d, %s, %s: %s', ++$number, $who, $step->{scan} // '-', $step->{sql};

		note $where;
		if ($step->{kind} eq 'transaction')
		{
			sql($db, $step->{sql});
		}
		elsif ($step->{kind} eq 'maintenance')
		{
			maintain($history, $db, $step->{sql});
			%has_caches = ();
		}
		else
		{
			if (!$has_caches{$who}++)
			{
				fill_caches($db);
				leaves_freed($history, $db);
			}
			compare($history, $db, $step, $where);
		}
	}
	return $history;
}

sub run_seed
{
	my ($node, $seed) = @_;
	my $scenario = Killidx::Scenario->new($seed);
	my $db = session($node);
	my $setup = $scenario->setup;

	note "seed $seed: ", $scenario->shape, "\n$setup";
	sql($db, 'SET client_min_messages = error;' . for_method($setup, $_)) for @METHODS;

	my $history = run_history($node, $scenario, { main => $db });
	my ($buffers, $wal) = map { [ @{ $history->{$_} }{@METHODS} ] } qw(buffers wal);
	my @excesses = (
		@{ $history->{excesses} },
		excess('Buffers of a history', @$buffers, 0, 'all steps'),
		excess('WAL bytes of a history, `' . $node->name . '`', @$wal, 0, 'all steps'));

	note "seed $seed in all: buffers $buffers->[0]/$buffers->[1], wal $wal->[0]/$wal->[1]";
	ok(!@{ $history->{wrong} }, "seed $seed: the answers are the same")
	  or diag join "\n", $scenario->shape, @{ $history->{wrong} };
	ok(!@excesses, "seed $seed: the costs are within bounds")
	  or diag join "\n", $scenario->shape, @excesses;
	verifies($db, 'i_killidx', "seed $seed: the index verifies");
	sql($db, 'DROP TABLE t_btree, t_killidx');
	return;
}

# Images of whole pages would depend on when checkpoints happen, and a bitmap
# that overflows work_mem on where rows lie.
my $conf = q{
	full_page_writes = off
	shared_buffers = 128MB
	work_mem = 16MB};
my @nodes = (
	start_node('compact', preload => 1, conf => "$conf\nkillidx.wal_format = compact"),
	start_node('builtin', conf => $conf));

run_seed($nodes[ $_ % 2 ], $_) for $FIRST_SEED .. $FIRST_SEED + $SEEDS - 1;

done_testing();
