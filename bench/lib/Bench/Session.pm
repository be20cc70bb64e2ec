package Bench::Session;

# One database connection, through DBD::Pg.  Any SQL error is fatal.

use strict;
use warnings;

use Time::HiRes qw(time);

use Bench::Util qw(wait_until);

sub new
{
	my ($class, $server) = @_;

	# Not loaded earlier, since bench/run may have yet to install it.
	require DBI;
	my $handle = DBI->connect('dbi:Pg:' . $server->conninfo,
		q{}, q{}, { RaiseError => 1, PrintError => 0, ShowErrorStatement => 1 });
	return bless { handle => $handle }, $class;
}

# Returns the rows of the last statement, each as a list of values.
sub rows
{
	my ($self, $sql) = @_;
	my $statement = $self->{handle}->prepare($sql, { pg_direct => 1 });
	$statement->execute;
	return $statement->{NUM_OF_FIELDS} ? @{ $statement->fetchall_arrayref } : ();
}

# Returns the first value that the last statement gives, if any.
sub query
{
	my ($self, $sql) = @_;
	my ($row) = $self->rows($sql);
	return $row && $row->[0];
}

# Sends a statement without waiting for it.
sub start
{
	my ($self, $sql) = @_;
	return $self->{handle}->do($sql, { pg_async => DBD::Pg::PG_ASYNC() });
}

sub finish
{
	my ($self) = @_;
	return $self->{handle}->pg_result;
}

sub seconds_for
{
	my ($self, $sql) = @_;
	my $start = time;
	$self->query($sql);
	return time - $start;
}

# Runs $code, and returns its one result and the bytes of WAL written meanwhile.
sub with_wal_bytes
{
	my ($self, $code) = @_;
	my $start = $self->query('SELECT pg_current_wal_insert_lsn()');
	my $result = $code->();
	return ($result, $self->query("SELECT pg_current_wal_insert_lsn() - '$start'"));
}

sub pages
{
	my ($self, $relation) = @_;
	return $self->query(
		"SELECT pg_relation_size('$relation') / current_setting('block_size')::int");
}

sub wait_for
{
	my ($self, $condition) = @_;
	return wait_until($condition, sub { $self->query("SELECT $condition") });
}

# Runs $code with the given settings in force, and returns its one result.
sub with_settings
{
	my ($self, $settings, $code) = @_;
	my @names = sort keys %{$settings};
	$self->query("SET $_ = '$settings->{$_}'") for @names;
	my $result = $code->();
	$self->query("RESET $_") for @names;
	return $result;
}

1;
