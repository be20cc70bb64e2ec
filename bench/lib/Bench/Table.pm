package Bench::Table;

# Rows of results as text and as Markdown.

use strict;
use warnings;

use List::Util qw(max sum);

use Bench::Util qw(figure median);

sub _geometric_mean
{
	my @values = @_;
	my $first = $values[0];

	# Dividing by one of them keeps a count that never varies exact.
	return $first * exp(sum(map { log $_ / $first } @values) / @values);
}

# Each side's figure, their ratio, and its spread as a share of it.
#
# Neighbouring turns form a pair, in which a slow spell of the machine cancels
# out.  The figures are geometric means over the half of the pairs that have the
# middle ratios, so the ratio of the figures is also those pairs' mean ratio.
# Where a sample is zero there is no such mean, and the figures are medians.
sub summary
{
	my ($row) = @_;
	my ($left, $right) = @{ $row->{samples} };

	if (grep { $_ <= 0 } @{$left}, @{$right})
	{
		my @medians = map { median(@{$_}) } $left, $right;
		return (@medians, $medians[0] ? $medians[1] / $medians[0] : undef, 0);
	}

	my @ratios = map { $right->[$_] / $left->[$_] } 0 .. $#{$left};
	my @pairs = sort { $ratios[$a] <=> $ratios[$b] } 0 .. $#ratios;
	my $quarter = int((@pairs + 1) / 4);
	my @middle = @pairs[ $quarter .. $#pairs - $quarter ];
	my @means = map { _geometric_mean(@{$_}[@middle]) } $left, $right;
	my $ratio = $means[1] / $means[0];
	my $outer = int(@pairs / 4);
	return (@means, $ratio,
		($ratios[ $pairs[ -1 - $outer ] ] - $ratios[ $pairs[$outer] ]) / 2 / $ratio);
}

sub cells
{
	my ($row) = @_;
	my ($left, $right, $ratio, $spread) = summary($row);
	my $percent = sprintf '%.0f', 100 * $spread;
	return (figure($left), figure($right),
		defined $ratio ? figure($ratio) . ($percent ? " +-$percent%" : q{}) : q{-});
}

# Lines of cells in columns, all but the first aligned to the right.
sub text
{
	my @lines = @_;
	my @widths;
	for my $line (@lines)
	{
		$widths[$_] = max($widths[$_] // 0, length $line->[$_])
		  for 0 .. $#{$line};
	}
	my $format = join q{  }, "  %-$widths[0]s",
	  map { "%${_}s" } @widths[ 1 .. $#widths ];
	return join q{}, map { sprintf($format, @{$_}) =~ s/\s*$/\n/xr } @lines;
}

# Lines of two cells of text followed by figures; the first is the heading.
sub markdown
{
	my ($heading, @lines) = @_;
	my $rule = [ map { $_ < 2 ? '---' : '---:' } 0 .. $#{$heading} ];
	my $text = join q{}, map { '| ' . join(' | ', @{$_}) . " |\n" } $heading, $rule, @lines;
	return $text =~ s/\s\+-/&nbsp;&plusmn;/gxr =~ s/\*/\\*/gxr;
}

1;
