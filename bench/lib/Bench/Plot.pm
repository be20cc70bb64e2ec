package Bench::Plot;

# Plots, drawn by gnuplot as SVG or as text.

use strict;
use warnings;

use File::Temp;
use List::Util qw(max min);
use POSIX qw(floor log10);

use Bench::Util qw(capture figure write_file);

my ($BTREE_COLOUR, $KILLIDX_COLOUR) = ('#d55e00', '#0072b2');

sub _gnuplot
{
	my ($script) = @_;
	my $file = File::Temp->new;
	write_file($file->filename, $script);
	return capture('gnuplot', $file->filename);
}

sub _svg_terminal
{
	my ($height) = @_;
	return qq{set terminal svg size 800,$height noenhanced font "sans-serif,13" }
	  . qq{background "white"\n};
}

# What both forms of a timeline need: the rates as $rates, and the axes.
sub _timeline_data
{
	my ($timeline) = @_;
	my ($btree, $killidx) = @{ $timeline->{rates} };
	my $data = join q{}, map { "$_.5 $btree->[$_] $killidx->[$_]\n" } 0 .. $#{$btree};
	my $seconds = @{$btree};
	return <<~"GNUPLOT";
		\$rates << END
		${data}END
		set xrange [0:$seconds]
		set yrange [0:*]
		set border 3
		set tics nomirror
		set key below
		GNUPLOT
}

sub timeline
{
	my ($timeline, $subtitle) = @_;
	my ($begins, $ends) = @{$timeline}{qw(begins ends)};
	return _gnuplot(_svg_terminal(380) . _timeline_data($timeline) . <<~"GNUPLOT");
		set title "$timeline->{title}\\n$subtitle"
		set xlabel "Seconds"
		set ylabel "\u$timeline->{unit}"
		set offsets 0, 0, graph 0.1, 0
		set grid ytics linecolor "#cccccc"
		set object rectangle from $begins, graph 0 to $ends, graph 1 behind \\
			fillcolor "#f3efe4" fillstyle solid noborder
		set label "An old transaction is open" at ($begins + $ends) / 2.0, graph 0.95 center
		plot \$rates using 1:2 title "btree" with lines linewidth 2.5 linecolor "$BTREE_COLOUR", \\
			\$rates using 1:3 title "killidx" with lines linewidth 2.5 linecolor "$KILLIDX_COLOUR"
		GNUPLOT
}

sub text_timeline
{
	my ($timeline) = @_;
	my $open = "from second $timeline->{begins} to $timeline->{ends}";
	my $text = _gnuplot(_timeline_data($timeline) . <<~"GNUPLOT");
		set terminal dumb size 78,22 nofeed noenhanced
		set title "$timeline->{title}, $timeline->{unit}; an old transaction is open $open"
		set xtics 1
		set tics scale 0
		plot \$rates using 1:2 title "btree" with points pointtype "b", \\
			\$rates using 1:3 title "killidx" with points pointtype "K"
		GNUPLOT
	return $text =~ s/\A \s*\n//xr =~ s/[ ]+$//gxmr;
}

# Small logarithmic plots over $minutes, shaded from the share $shaded on.  A panel is a title
# and, for each of @$names, a list of values, which may be undefined.
sub panels
{
	my ($title, $minutes, $shaded, $names, @panels) = @_;
	my @colours = ($BTREE_COLOUR, $KILLIDX_COLOUR, '#009e73');
	my $rows = int((@panels + 2) / 3);
	my $script = _svg_terminal(70 + 170 * $rows) . <<~"GNUPLOT";
		set multiplot layout $rows,3 \\
			title "$title, by minute; a transaction is forgotten in the shaded part"
		set xrange [0:$minutes]
		set logscale y
		set border 3
		set tics nomirror font ",10"
		unset key
		set object rectangle from graph $shaded, 0 to graph 1, 1 behind \\
			fillcolor "#f3efe4" fillstyle solid noborder
		GNUPLOT

	# The lines' names go below all the panels, in their colours.
	$script .= sprintf qq{set label "%s" at screen %f, character 0.5 center textcolor "%s"\n},
	  $names->[$_], 0.4 + 0.1 * $_, $colours[$_]
	  for 0 .. $#{$names};
	for my $panel (@panels)
	{
		my ($name, @lines) = @{$panel};
		my $count = @{ $lines[0] };
		my @values = grep { $_ } map { @{$_} } @lines;
		my ($bottom, $top) = (10**floor(log10(min(@values))), 10**(1 + floor(log10(max(@values)))));
		my $data = join q{}, map {
			my $at = $_;
			join(q{ }, ($at + 1) * $minutes / $count, map { $_->[$at] || 'NaN' } @lines) . "\n";
		} 0 .. $count - 1;
		my $plots = join ', ', map {
			sprintf '$data using 1:%d with lines linewidth 1.5 linecolor "%s"', $_ + 2, $colours[$_];
		} 0 .. $#lines;
		$script .= qq{\$data << END\n${data}END\nset title "$name"\n}
		  . "set yrange [$bottom:$top]\nplot $plots\nunset label\n";
	}
	return _gnuplot("${script}unset multiplot\n");
}

# Each bar is a label and a ratio.  They start from 1, on a logarithmic scale.
sub ratio_bars
{
	my ($title, @bars) = @_;
	my $data = join q{},
	  map { sprintf qq{"%s" %f "%s"\n}, @{$_}, figure($_->[1]) } @bars;
	my @ratios = (1, map { $_->[1] } @bars);
	my ($low, $high, $last) = (min(@ratios) / 1.2, max(@ratios) * 1.25, $#bars + 0.7);
	return _gnuplot(_svg_terminal(110 + 21 * @bars) . <<~"GNUPLOT");
		\$bars << END
		${data}END
		set title "$title"
		unset key
		set border 1
		set logscale x 2
		set xrange [$low:$high]
		set xtics nomirror (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8)
		set yrange [$last:-0.7]
		set ytics scale 0
		set lmargin at screen 0.44
		set grid xtics linecolor "#cccccc"
		set style fill solid noborder
		set linetype 1 linecolor "$BTREE_COLOUR"
		set linetype 2 linecolor "$KILLIDX_COLOUR"
		plot \$bars using 2:0:(1):2:(\$0 - 0.35):(\$0 + 0.35):(\$2 < 1 ? 1 : 2):yticlabels(1) \\
				with boxxyerror linecolor variable, \\
			\$bars using (\$2 < 1 ? 1 : \$2):0:3 with labels left offset 0.5, 0
		GNUPLOT
}

1;
