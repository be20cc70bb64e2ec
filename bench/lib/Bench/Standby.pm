package Bench::Standby;

# A streaming standby of a Bench::Server, which lasts as long as the object.

use strict;
use warnings;

use File::Path qw(remove_tree);

use Bench::Session;
use Bench::Util qw(capture);

sub new
{
	my ($class, $primary, $folder, $port) = @_;
	my $self = bless { primary => $primary, folder => $folder, port => $port },
	  $class;
	capture(qw(pg_basebackup --checkpoint=fast --no-sync --write-recovery-conf),
		"--pgdata=$folder", '--dbname=' . $primary->conninfo);
	capture(
		qw(pg_ctl start), "--pgdata=$folder",
		"--log=$folder/log", "--options=-p $port"
	);
	$self->catch_up;
	return $self;
}

sub conninfo
{
	my ($self) = @_;
	return $self->{primary}->conninfo($self->{port});
}

sub db
{
	my ($self) = @_;
	return $self->{db} //= Bench::Session->new($self);
}

# Waits until all that the primary has done is replayed.  Reads do not flush
# the WAL they write, so a commit does it for them.
sub catch_up
{
	my ($self) = @_;
	my $primary = $self->{primary}->db;
	$primary->with_settings(
		{ synchronous_commit => 'local' },
		sub { $primary->query(q{SELECT pg_logical_emit_message(true, '', '')}) }
	);
	my $flushed = $primary->query('SELECT pg_current_wal_flush_lsn()');
	$self->db->wait_for("pg_last_wal_replay_lsn() >= '$flushed'");
	return;
}

sub change_setting
{
	my ($self, $name, $value) = @_;
	$self->db->query("ALTER SYSTEM SET $name = '$value'");
	$self->db->query('SELECT pg_reload_conf()');
	return;
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $!, $@) = (0, 0, q{});
	local @SIG{qw(HUP INT TERM)} = ('IGNORE') x 3;    # or the server would stay
	delete $self->{db};
	capture(qw(pg_ctl stop --mode=immediate), "--pgdata=$self->{folder}")
	  if -e "$self->{folder}/postmaster.pid";
	remove_tree($self->{folder});
	return;
}

1;
