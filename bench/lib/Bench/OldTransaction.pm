package Bench::OldTransaction;

# The ways in which something old holds back the xmin horizon.

use strict;
use warnings;

use Bench::Session;

my $SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1';
my $WRITE = 'BEGIN; SELECT pg_current_xact_id()';

my %KIND = (
	reader => { begin => $SNAPSHOT },
	writer => { begin => $WRITE },
	feedback => { begin => $SNAPSHOT, on_standby => 1 }
);

# Gets ready, with a standby if the kind needs one, but holds nothing yet.
sub new
{
	my ($class, $server, $kind) = @_;
	my $self = bless { %{ $KIND{$kind} }, primary => $server }, $class;
	$self->{standby} = $server->standby if $self->{on_standby};
	$self->{session} = Bench::Session->new($self->{standby} // $server);
	return $self;
}

sub begin
{
	my ($self) = @_;
	$self->{session}->query($self->{begin});
	$self->_set_feedback('on', 'IS NOT NULL');
	return;
}

sub end
{
	my ($self) = @_;
	$self->{session}->query('COMMIT');
	$self->_set_feedback('off', 'IS NULL');
	return;
}

# Feedback is on only meanwhile, since its lag alone holds the horizon a little.
sub _set_feedback
{
	my ($self, $value, $xmin_test) = @_;
	return if !$self->{standby};
	$self->{standby}->change_setting(hot_standby_feedback => $value);
	$self->{primary}->db->wait_for(
		"bool_and(backend_xmin $xmin_test) FROM pg_stat_replication");
	return;
}

1;
