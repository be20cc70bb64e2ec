# A server on which edited index files can be tried without a restart.
#
# A specimen is a table's definition and a copy of its files.  TRUNCATE gives a
# table of the same definition new files, of which no buffer holds a page, so
# the copies can be written over them while the server runs.
#
# Specimens have the newest format, unless KILLIDX_FORMAT names another.
package Killidx::Damage;

use strict;
use warnings;

use Carp qw(croak);
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

use Killidx::IndexFile;
use Killidx::Test;

my @forks = ('', '_fsm', '_vm');

sub start
{
	my ($class) = @_;
	my $patience = int($PostgreSQL::Test::Utils::timeout_default / 3);

	plan skip_all => 'page edits need a little-endian 64-bit machine'
	  if $Config{byteorder} ne '12345678';

	my $node = start_node(
		'main', conf => qq{
		shared_buffers = 8MB
		log_min_messages = log
		statement_timeout = ${patience}s
		max_parallel_workers_per_gather = 0});
	if (sql($node, 'SHOW data_checksums') eq 'on')
	{
		$node->stop;
		system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir);
		$node->start;
	}

	my $self = bless { node => $node, session => session($node) }, $class;
	$self->run("\\set VERBOSITY verbose\nSET client_min_messages = error");
	$self->run("SET killidx.test_format = $ENV{KILLIDX_FORMAT}") if $ENV{KILLIDX_FORMAT};
	return $self;
}

sub node { my ($self) = @_; return $self->{node}; }

sub stop
{
	my ($self) = @_;
	$self->{session}->quit;
	$self->{node}->stop;
	return;
}

# Returns [output, error] for each script.  An error begins with its SQLSTATE.
# Dies if the server crashes, or neither answers nor can be cancelled.
sub attempt_each
{
	my ($self, @scripts) = @_;
	my ($output, $error) =
	  $self->{session}->attempt(join ";\n\\echo ~~\n\\warn ~~\n", @scripts);
	my @outputs = split /\n?~~\n?/, $output;
	my @errors = map { s/^.*?ERROR:\s+//sr } split /\n?~~\n?/, $error;

	croak $error if $error =~ /connection to server was lost/;
	return map { [ $outputs[$_] // '', $errors[$_] // '' ] } 0 .. $#scripts;
}

sub error_of
{
	my ($self, $sql) = @_;
	return ($self->attempt_each($sql))[0][1];
}

sub run
{
	my ($self, $sql) = @_;
	return $self->{session}->query($sql);
}

# SQL that leads the names "t" and "i" to a table and an index of this design.
sub switch_to
{
	my ($self, $schema, $persistence, $design) = @_;
	my $sql = "SET search_path = $schema, public; DISCARD TEMP;";

	return $sql if $self->{made}{$schema}++ && $persistence ne 'TEMP';
	return "$sql CREATE SCHEMA IF NOT EXISTS $schema;
		CREATE $persistence TABLE t ($design->{columns}); $design->{index};";
}

# Runs SQL, then returns the paths of the table and the index.
sub paths_after
{
	my ($self, $sql) = @_;
	return map { $self->{node}->data_dir . "/$_" } split /\|/,
	  $self->run("$sql; SELECT pg_relation_filepath('t'), pg_relation_filepath('i')");
}

# make_specimen(name => ..., columns => ..., index => ..., fill => CODE)
sub make_specimen
{
	my ($self, %specimen) = @_;

	$self->run($self->switch_to($specimen{name}, '', \%specimen));
	$specimen{fill}->();
	$specimen{frozen} = $self->run(
		"SELECT relfrozenxid FROM pg_class WHERE oid = 't'::regclass");

	my ($heap, $index) = $self->paths_after('CHECKPOINT');
	$specimen{heap} = { map { -e "$heap$_" ? ($_ => slurp_file("$heap$_")) : () } @forks };
	$specimen{index_fsm} = slurp_file("${index}_fsm") if -e "${index}_fsm";
	$specimen{file} = Killidx::IndexFile->new(slurp_file($index));
	return \%specimen;
}

sub overwrite
{
	my ($path, $bytes) = @_;

	open my $handle, '>:raw', $path or croak "$path: $!";
	print {$handle} $bytes;
	close $handle or croak "$path: $!";
	return;
}

# Makes "t" a fresh copy of the specimen's table, and "i" its index, with the
# contents of FILE.  PERSISTENCE is '', 'UNLOGGED' or 'TEMP'.
sub install
{
	my ($self, $specimen, $file, $persistence) = @_;

	$persistence //= '';
	my ($heap, $index) = $self->paths_after(
		$self->switch_to("$specimen->{name}_copy$persistence", $persistence, $specimen)
		  . "TRUNCATE t; UPDATE pg_class SET relfrozenxid = '$specimen->{frozen}'
			 WHERE oid = 't'::regclass");

	overwrite("$heap$_", $specimen->{heap}{$_}) for keys %{ $specimen->{heap} };
	overwrite("${index}_fsm", $specimen->{index_fsm}) if $specimen->{index_fsm};
	overwrite($index, $file->bytes);
	return;
}

1;
