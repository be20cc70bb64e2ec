package Killidx::Alarms;

# Tells which entries of a server's log show a fault or a leak.  Every warning and
# error does, unless the random load of t/torture is known to cause it.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(all any);

our @EXPORT = qw(alarms_in);

my @ROUTINE = (
	'ERROR:  could not serialize access',
	'ERROR:  canceling autovacuum task',
	'WARNING:  autovacuum worker (?:took|started)',
	'due to conflict with recovery',
	'ON CONFLICT fail on table',
	'FATAL:  terminating background worker "parallel worker"');

# What the death or the shutdown of a server or its clients leads to.
my @AFTER_DISRUPTION = (
	'terminated by signal 9',
	'WARNING:  terminating connection because of',
	'FATAL:  terminating .* due to (?:administrator command|unexpected postmaster exit)',
	'FATAL:  the database system is ',
	'FATAL:  connection to client lost',
	'FATAL:  postmaster exited during a parallel transaction',
	'FATAL:  .*could not (?:connect to the primary|receive data from WAL|send end-of-streaming)',
	'FATAL:  could not send data to WAL stream');

my @INVALID_MAP_PAGES = (
	'WARNING:  page \d+ of relation \S+_vm does not exist',
	'WARNING:  WAL contains references to invalid pages');

my $ROW_WAIT = qr/^(?:transaction|tuple|speculative token) /;
my $DDL_WAIT = qr/^(?:relation|virtual transaction|advisory lock) /;
my $DDL = qr/^\s*Process \d+: .*(?:CONCURRENTLY|CALL \S*killidx_internal_)/m;

# Writers can wait for each other's rows, and a rebuild or a switch for writers that
# wait for it.  No other circle of waits is routine, and none through an index's page.
sub _is_routine_deadlock
{
	my ($entry) = @_;
	my @waits = $entry =~ /Process \d+ waits for \w+ on (.*); blocked by/g;

	return 0 if $entry !~ /ERROR:  deadlock detected/ || !@waits;
	return all { /$ROW_WAIT/ || /$DDL_WAIT/ && $entry =~ $DDL } @waits;
}

# A parallel worker that starts after its leader has given up, as on a
# serialization failure, finds the query's shared memory gone.
sub _is_late_worker
{
	my ($entry, $log) = @_;
	my ($pid) = $entry =~ /\[(\d+)\] .*ERROR:  could not (?:attach to|map) dynamic shared/;

	return $pid && $log =~ /"parallel worker" \(PID $pid\) exited/;
}

# A command that waits for an autovacuum worker sends it a signal.  If the worker has
# just exited, the server can take its PID for 0, and the command cancels itself.
sub _is_self_cancellation
{
	my ($entry, $log) = @_;
	my ($pid) = $entry =~ /\[(\d+)\] .*ERROR:  canceling statement due to user request/;

	return $pid && $log =~ /\[$pid\] .*sending cancel to blocking autovacuum PID 0$/m;
}

# Returns the alarming entries of a part of a log, each with its detail.  Options:
# disrupted, if a server or client was killed or stopped meanwhile; invalid_pages,
# if ignore_invalid_pages was on; and expected, a list of more patterns.
sub alarms_in
{
	my ($log, %options) = @_;
	my @excuses = (
		@ROUTINE,
		$options{disrupted} ? @AFTER_DISRUPTION : (),
		$options{invalid_pages} ? @INVALID_MAP_PAGES : (),
		@{ $options{expected} // [] });
	my @alarms;

	while ($log =~ /^(.*(?:\b(?:WARNING|ERROR|FATAL|PANIC|TRAP):|terminated by signal).*\n)((?:.* DETAIL:  .*\n|\t.*\n)*)/mg)
	{
		my ($line, $entry) = ($1, "$1$2");

		push @alarms, $entry
		  unless (any { $line =~ $_ } @excuses)
		  || _is_routine_deadlock($entry)
		  || _is_late_worker($entry, "$log")
		  || _is_self_cancellation($entry, "$log");
	}
	return @alarms;
}

1;
