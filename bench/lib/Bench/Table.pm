package Bench::Table;

# Rows of results as text and as Markdown.

use strict;
use warnings;

use List::Util qw(max);

use Bench::Util qw(figure median ratios);

sub row_ratios
{
	my ($row) = @_;
	return ratios(reverse @{ $row->{samples} });
}

# Half the range of the middle half of the samples, as a share of their median.
sub _spread
{
	my @samples = @_;
	my @sorted = sort { $a <=> $b } @samples;
	my $median = median(@sorted);
	my $quarter = int(@sorted / 4);
	my $percent =
	  $median && sprintf '%.0f', 50 * ($sorted[ -1 - $quarter ] - $sorted[$quarter]) / $median;
	return $percent ? " +-$percent%" : q{};
}

# The median of each side, and of their ratios with the spread.
sub cells
{
	my ($row) = @_;
	my @ratios = row_ratios($row);
	return (map { figure(median(@{$_})) } @{ $row->{samples} }),
	  @ratios ? figure(median(@ratios)) . _spread(@ratios) : q{-};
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
