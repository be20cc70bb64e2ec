package Bench::Pgbench;

# Runs pgbench, with prepared statements.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use List::Util qw(min);

use Bench::Util qw(project_path run_lines);

our @EXPORT_OK = qw(pgbench);

# Returns the "rate" a second and the number of "transactions".  %run holds:
#   script or builtin          a name in bench/scripts, or one of pgbench's own
#   seconds or transactions    how long; transactions are shared by the clients
#   clients                    1 by default
#   connect                    whether each transaction makes a new connection
#   throttle, seed             pgbench's --rate and --random-seed
#   variables, settings        for the script, and for its sessions
#   each_second                called with the time and that second's rate
sub pgbench
{
	my ($server, %run) = @_;
	$run{clients} //= 1;

	my $settings = $run{settings} // {};
	local $ENV{PGOPTIONS} = join q{ },
	  map { "-c $_=$settings->{$_}" } sort keys %{$settings};

	my $on_line = sub {
		my ($time, $rate) =
		  shift =~ /^progress: \s ([\d.]+) \s s, \s ([\d.]+) \s tps/x;
		$run{each_second}->(int($time + 0.5), 0 + $rate) if defined $rate;
	};
	my $output =
	  run_lines($on_line, 'pgbench', _arguments(%run), $server->conninfo);

	my ($rate) = $output =~ /^tps \s = \s ([\d.]+)/xm
	  or croak "pgbench reported no rate:\n$output";
	my ($transactions) = $output =~ /actually \s processed: \s (\d+)/x;
	return { rate => 0 + $rate, transactions => $transactions };
}

sub _arguments
{
	my (%run) = @_;
	my $variables = $run{variables} // {};
	return (
		qw(--no-vacuum --protocol=prepared),
		"--client=$run{clients}",
		'--jobs=' . min(2, $run{clients}),
		$run{builtin} ? "--builtin=$run{builtin}"
		: '--file=' . project_path("bench/scripts/$run{script}.sql"),
		$run{seconds} ? "--time=$run{seconds}"
		: '--transactions=' . (int($run{transactions} / $run{clients}) || 1),
		$run{connect} ? '--connect' : (),
		$run{throttle} ? "--rate=$run{throttle}" : (),
		$run{seed} ? "--random-seed=$run{seed}" : (),
		$run{each_second} ? '--progress=1' : (),
		map { "--define=$_=$variables->{$_}" } sort keys %{$variables}
	);
}

1;
