# A connection that stays open while the test does other things.  It is the
# server's BackgroundPsql, with a way to send statements now and to collect their
# output and errors later.
package Killidx::Session;

use strict;
use warnings;

use Carp qw(croak);

my $STARTED = "-- started --\n";
my $FINISHED = "-- finished --\n";

sub new
{
	my ($class, $node, $database, @options) = @_;
	my $self = bless { node => $node, output => '' }, $class;

	$database //= 'postgres';
	$self->{psql} = $node->background_psql(
		$database,
		on_error_stop => 0,
		extra_params => [ '-d', join ' ', $node->connstr($database), @options ]);
	$self->{psql}->set_query_timer_restart;
	$self->{pid} = $self->query(
		'SET client_min_messages = warning; SELECT pg_backend_pid()');
	return $self;
}

sub node { my ($self) = @_; return $self->{node}; }
sub pid  { my ($self) = @_; return $self->{pid}; }

# Sends statements, and does not wait for them.
sub start
{
	my ($self, $sql) = @_;
	my $psql = $self->{psql};

	$self->{node}->skip_rest_unless_runnable($sql) if $self->{node}->isa('Killidx::Node');
	local $SIG{PIPE} = 'IGNORE';
	$self->{sql} = $sql;
	$self->{output} = $psql->query_until(qr/$STARTED/,
		"\\echo $STARTED$sql\n;\n\\echo $FINISHED\\warn $FINISHED");
	$psql->{run}->pump_nb while length $psql->{stdin} && $psql->{run}->pumpable;
	return;
}

sub _reply
{
	my ($self) = @_;
	return ($self->{output} . $self->{psql}{stdout}, $self->{psql}{stderr});
}

# Waits for what was started.  Returns its output, and its errors and warnings,
# even if the server has ended the connection.  BackgroundPsql's query() would
# die then, and it sends an empty statement, which ends a snapshot's export.
sub outcome
{
	my ($self) = @_;
	my $psql = $self->{psql};

	local $SIG{PIPE} = 'IGNORE';
	$psql->{run}->pump
	  while $psql->{run}->pumpable && grep { !/$FINISHED\z/ } $self->_reply;

	my ($output, $errors) = map { s/$STARTED//r =~ s/\n?$FINISHED\z//r } $self->_reply;
	$self->{output} = $psql->{stdout} = $psql->{stderr} = '';
	return ($output, $errors =~ s/^psql:<stdin>:\d+: //gmr);
}

# Likewise, but returns only the output, and dies at an error or warning.
sub finish
{
	my ($self) = @_;
	my ($output, $errors) = $self->outcome;

	croak "$errors\nin: $self->{sql}" if length $errors;
	return $output;
}

sub query
{
	my ($self, $sql) = @_;
	$self->start($sql);
	return $self->finish;
}

# Runs statements that may fail, and returns their outcome.
sub attempt
{
	my ($self, $sql) = @_;
	$self->start($sql);
	return $self->outcome;
}

# Disconnects, even in the middle of a statement.  The backend may live a moment
# longer, so end a transaction explicitly if the next step depends on it.
sub quit
{
	my ($self) = @_;
	my $psql = delete $self->{psql} or return;

	local $? = 0;
	$psql->{run}->kill_kill;
	return;
}

sub DESTROY
{
	my ($self) = @_;
	$self->quit if ${^GLOBAL_PHASE} ne 'DESTRUCT';
	return;
}

1;
