package Bench::Query;

# A statement to be measured, the kind of scan it must use, and the checks that
# it does use it and gets the right answer.

use strict;
use warnings;

use Carp qw(croak);
use JSON::PP qw(decode_json);

use Bench::Pgbench qw(pgbench);
use Bench::Util qw(project_path read_file);

my %SCAN = (
	index => {
		node => 'Index Scan',
		off => [qw(bitmapscan indexonlyscan sort)]
	},
	index_only => { node => 'Index Only Scan', off => [qw(bitmapscan sort)] },
	bitmap => { node => 'Bitmap Index Scan', off => [qw(indexscan)] }
);

# %query holds:
#   script       a pgbench script, whose last statement is the one checked, or
#   sql          the statement itself, and perhaps the "builtin" that has it
#   scan         index (the default), index_only, bitmap, or any
#   forced       whether settings make the planner choose it; by default they do,
#                unless it is "any"
#   variables    for pgbench
#   sample       values for the script's random variables, for the checks
sub new
{
	my ($class, %query) = @_;
	my $self = bless { scan => 'index', forced => 1, variables => {}, %query }, $class;
	$self->{sql} //= _last_statement($self->{script});
	return $self;
}

sub _last_statement
{
	my ($script) = @_;
	my $text = read_file(project_path("bench/scripts/$script.sql"));
	$text =~ s/^ (?: \\ | -- ) .* \n//gxm;
	return (split /;\n/x, $text)[-1];
}

# The settings that leave the planner only the intended scan.  They inflate
# costs, which must not set off JIT.
sub settings
{
	my ($self) = @_;
	return {} if $self->{scan} eq 'any' || !$self->{forced};
	my @off = (
		qw(seqscan hashjoin mergejoin memoize),
		@{ $SCAN{ $self->{scan} }{off} }
	);
	return {
		jit => 'off',
		plan_cache_mode => 'force_generic_plan',
		map { ("enable_$_" => 'off') } @off
	};
}

# Runs the script by pgbench(), and returns what that does.
sub run
{
	my ($self, $server, %run) = @_;
	return pgbench(
		$server,
		%{$self}{qw(script builtin variables)},
		settings => $self->settings,
		%run
	);
}

sub seconds
{
	my ($self, $db) = @_;
	return $db->with_settings($self->settings,
		sub { $db->seconds_for($self->{sql}) });
}

# Prepares the statement as pgbench would, and returns the rows of
# "$prefix EXECUTE".
sub _execute
{
	my ($self, $db, $settings, $prefix) = @_;
	my %values = (%{ $self->{variables} }, %{ $self->{sample} // {} });
	my @arguments;
	my $sql = $self->{sql} =~
	  s/(?<!:) : ([a-z]+)/q{$} . push @arguments, "'$values{$1}'"/gerx;
	my $list = @arguments ? '(' . join(q{,}, @arguments) . ')' : q{};
	return $db->with_settings(
		$settings,
		sub {
			my @rows = $db->rows("PREPARE q AS $sql; $prefix EXECUTE q$list");
			$db->query('DEALLOCATE q');
			return \@rows;
		}
	);
}

sub _explain
{
	my ($self, $db, $index, $options) = @_;
	my $json =
	  $self->_execute($db, $self->settings, "EXPLAIN ($options, FORMAT JSON)")->[0][0];
	my $report = decode_json($json)->[0];
	return $report if $self->{scan} eq 'any';

	my $wanted = $SCAN{ $self->{scan} }{node};
	my @nodes = ($report->{Plan});
	while (my $node = shift @nodes)
	{
		return $report
		  if $node->{'Node Type'} eq $wanted && $node->{'Index Name'} eq $index;
		push @nodes, @{ $node->{Plans} // [] };
	}
	croak "the plan has no $wanted on $index:\n$json";
}

sub check_plan
{
	my ($self, $db, $index) = @_;
	$self->_explain($db, $index, 'COSTS off');
	return;
}

# Checks the plan, and the rows against those found without any index.
sub check
{
	my ($self, $db, $index) = @_;
	my %no_index = map { ($_ => 'off') } qw(enable_indexscan enable_bitmapscan jit);
	$self->check_plan($db, $index);
	my ($found, $expected) =
	  map { join "\n", sort map { "@{$_}" } @{ $self->_execute($db, $_, q{}) } }
	  $self->settings, \%no_index;
	croak "$index and a sequential scan disagree on: $self->{sql}"
	  if $found ne $expected;
	croak "no rows from: $self->{sql}" if $found eq q{};
	return;
}

# Runs the statement once, and returns what that cost.
sub cost
{
	my ($self, $db, $index) = @_;
	my $report = $self->_explain($db, $index, 'ANALYZE, BUFFERS, TIMING off');
	my $plan = $report->{Plan};
	return {
		ms => $report->{'Execution Time'},
		buffers => $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'}
	};
}

# The cost of the first run, and of the run that follows the first three.
sub first_and_settled_cost
{
	my ($self, $db, $index) = @_;
	my @costs = map { $self->cost($db, $index) } 1 .. 4;
	return @costs[ 0, -1 ];
}

1;
