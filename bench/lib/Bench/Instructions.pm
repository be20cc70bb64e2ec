package Bench::Instructions;

# Counts a backend's instructions, which no noise of the machine can change.
# The server runs under valgrind for as long as the object lasts.

use strict;
use warnings;

use List::Util qw(max);

use Bench::Util qw(capture read_file wait_until write_file);

my $REPEATS = 1000;

sub new
{
	my ($class, $server) = @_;
	my $self = bless { server => $server, counts => $server->folder . '/count' },
	  $class;
	my $wrapper = $server->folder . '/counted-postgres';

	write_file($wrapper, <<~"SHELL");
		#!/bin/sh
		exec valgrind --tool=cachegrind --cache-sim=no --log-file=/dev/null \\
			--cachegrind-out-file='$self->{counts}.%p' postgres "\$@"
		SHELL
	chmod oct 755, $wrapper or die "cannot change the mode of $wrapper: $!\n";
	$server->restart_as($wrapper);
	$self->{processes} = $server->db->query('SELECT count(*) FROM pg_stat_activity');
	return $self;
}

# A backend writes its count as it exits, some time after its client has gone.
sub _await_exits
{
	my ($self) = @_;
	my @children = (qw(pgrep --count --parent), $self->{server}->postmaster_pid);
	return wait_until('backends to exit',
		sub { capture(@children) <= $self->{processes} });
}

# The count of the busiest backend that $code has used.
sub _count
{
	my ($self, $code) = @_;
	my $files = qq{"$self->{counts}.*"};
	$self->_await_exits;
	unlink glob $files;
	$code->();
	$self->_await_exits;
	return max map { read_file($_) =~ /^summary: \s+ (\d+)/xm } glob $files;
}

# What the statement adds to a new session.
sub of_statement
{
	my ($self, $sql) = @_;
	my ($idle, $busy) = map {
		my $command = $_;
		$self->_count(sub { $self->{server}->psql("--command=$command") });
	} 'SELECT', $sql;
	return $busy - $idle;
}

# A first run fills the buffers.  Then a run of 2N transactions less a run of N
# leaves out the start of the session.
sub per_transaction
{
	my ($self, $query, %run) = @_;
	my $repeats = $run{repeats} // $REPEATS;
	my (undef, $short, $long) = map {
		my @run = (%run, seed => 1, transactions => $_ * $repeats);
		$self->{server}->db->query($run{before}) if $run{before};
		$self->_count(sub { $query->run($self->{server}, @run) });
	} 2, 1, 2;
	return int(($long - $short) / $repeats);
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $!, $@) = (0, 0, q{});
	$self->{server}->restart;
	return;
}

1;
