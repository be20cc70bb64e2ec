package Bench::Steal;

# A virtual machine's host may take its cores away for a while, which spoils a
# comparison.  Each result records how much was taken.

use strict;
use warnings;

use List::Util qw(sum);

use Bench::Util qw(read_file);

my $TOLERATED_PERCENT = 3;

# The ticks of all cores since boot: those that were stolen, and all of them.
sub _ticks
{
	my (undef, @ticks) = split q{ }, read_file('/proc/stat'), 10;
	return ($ticks[7], sum @ticks[ 0 .. 7 ]);
}

# Returns the result of $run, with the share of the time that was stolen.
sub watch
{
	my ($run) = @_;
	my @before = _ticks();
	my $result = $run->();
	my @after = _ticks();
	my ($stolen, $all) = map { $after[$_] - $before[$_] } 0, 1;
	return { %{$result}, stolen_percent => int(100 * $stolen / ($all || 1)) };
}

# What a reader must know about a disturbed result; nothing for a calm one.
sub remark
{
	my ($result) = @_;
	return if $result->{stolen_percent} < $TOLERATED_PERCENT;
	return "the host took $result->{stolen_percent}% of the CPU time";
}

1;
