package Bench::Server;

# A throwaway cluster, which lasts as long as the object.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(pairmap);
use Text::ParseWords qw(shellwords);

use Bench::Session;
use Bench::Standby;
use Bench::Util qw(capture project_path read_file);

# The cluster has the server's own defaults, and these settings alone.
sub new
{
	my ($class, %settings) = @_;
	my $self = bless {}, $class;
	my $exports = $self->_cluster('start', %settings);
	$self->{environment} =
	  { map { /^(\w+)=(.*)/xs } shellwords($exports) };
	return $self;
}

sub _cluster
{
	my ($self, $action, @settings) = @_;
	local %ENV = (%ENV, %{ $self->{environment} // {} });
	delete $self->{db};
	return capture(project_path('tools/cluster'),
		$action, pairmap { ('-c', "$a=$b") } @settings);
}

sub conninfo
{
	my ($self, $port) = @_;
	my %env = %{ $self->{environment} };
	$port //= $env{PGPORT};
	return "host='$env{PGHOST}' port=$port user=$env{PGUSER} "
	  . "dbname=$env{PGDATABASE}";
}

sub db
{
	my ($self) = @_;
	return $self->{db} //= Bench::Session->new($self);
}

# Runs psql with these arguments, and returns its output and messages.
sub psql
{
	my ($self, @arguments) = @_;
	return capture(qw(psql -XAtq --set=ON_ERROR_STOP=1), @arguments, $self->conninfo);
}

sub folder
{
	my ($self) = @_;
	return $self->{environment}{KILLIDX_CLUSTER};
}

sub postmaster_pid
{
	my ($self) = @_;
	my ($pid) = read_file("$self->{environment}{PGDATA}/postmaster.pid") =~ /^(\d+)/x;
	return $pid;
}

sub restart
{
	my ($self) = @_;
	$self->_cluster('restart');
	return;
}

# Restarts through a program that wraps the server.  restart() undoes this.
sub restart_as
{
	my ($self, $program) = @_;
	my %env = %{ $self->{environment} };
	delete $self->{db};
	capture(qw(pg_ctl restart --timeout=300 -p),
		$program, "--pgdata=$env{PGDATA}", "--log=$env{KILLIDX_LOG}");
	return;
}

# Empties shared buffers, and drops a table's files from the kernel's cache.
sub restart_with_cold
{
	my ($self, $table) = @_;
	my $file = "$self->{environment}{PGDATA}/"
	  . $self->db->query("SELECT pg_relation_filepath('$table')");
	$self->restart;
	for my $segment ($file, glob qq{"$file.*"})
	{
		capture('sync', $segment);
		capture('dd', "if=$segment", qw(iflag=nocache count=0));
	}
	return;
}

sub standby
{
	my ($self) = @_;
	return Bench::Standby->new($self, $self->folder . '/standby',
		$self->{environment}{PGPORT} + 1);
}

# Runs $code with the clients and backends that it starts all on one core.
sub on_one_core
{
	my ($self, $code) = @_;
	my $postmaster = $self->postmaster_pid;
	my ($cores) =
	  read_file('/proc/self/status') =~ /^Cpus_allowed_list: \s+ (\S+)/xm;
	my ($last_core) = $cores =~ /(\d+)$/x;

	capture(qw(taskset -pc), $last_core, $_) for $postmaster, $$;
	my $result = eval { $code->() };
	my $error = $@;
	capture(qw(taskset -pc), $cores, $$);
	croak $error if !defined $result;
	capture(qw(taskset -pc), $cores, $postmaster);
	return $result;
}

sub log_tail
{
	my ($self) = @_;
	return capture(qw(tail -n 10), $self->{environment}{KILLIDX_LOG});
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $!, $@) = (0, 0, q{});
	local @SIG{qw(HUP INT TERM)} = ('IGNORE') x 3;    # or the server would stay
	$self->_cluster('stop') if $self->{environment};
	return;
}

1;
