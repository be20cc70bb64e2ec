package Bench::Soak;

# One run of the application in bench/soak, on a primary and a standby of its own.
#
# Time is counted in ticks, 120 to a run, and each tick takes one sample.  A report
# lasts 10 ticks, and a new one begins every 5.  The last quarter of the run has a
# forgotten transaction too.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(max);
use POSIX qw(WNOHANG);
use Time::HiRes qw(sleep time);

use Bench::Server;
use Bench::Session;
use Bench::Util qw(capture project_path read_file);

sub ticks { return 120; }
sub report_ticks { return 10; }
sub forgotten_from { return 90; }

my $SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ';
my @TABLES = qw(jobs counters workers orders events);

# %options holds seconds, rate, and whether to "follow" the advisor and "preload".
# A run of less than an hour has autovacuum come as many times as in an hour.
sub new
{
	my ($class, %options) = @_;
	my $naptime = max(1, int($options{seconds} / 60));
	my $server = Bench::Server->new(
		shared_preload_libraries => 'pg_stat_statements' . ($options{preload} ? ',killidx' : q{}),
		hot_standby_feedback => 'on',
		$naptime < 60 ? (autovacuum_naptime => $naptime) : ());

	$server->psql('--command=CREATE EXTENSION pg_stat_statements',
		$options{follow} ? '--command=CREATE EXTENSION killidx' : (),
		'--file=' . project_path('bench/soak/schema.sql'));
	return bless { %options, server => $server, standby => $server->standby }, $class;
}

# Starts a program in the background, with its output in the cluster's folder.
sub _spawn
{
	my ($self, $name, @command) = @_;
	my $log = $self->{server}->folder . "/$name.log";
	my $pid = fork // croak "cannot fork: $!";

	if (!$pid)
	{
		open STDOUT, '>', $log and open STDERR, '>&', \*STDOUT and exec @command;
		POSIX::_exit(1);
	}
	$self->{children}{$name} = $pid;
	return;
}

# A load that ends early has failed.  A switch that fails is listed again.
sub _reap
{
	my ($self) = @_;
	for my $name (sort keys %{ $self->{children} })
	{
		next if !waitpid $self->{children}{$name}, WNOHANG;
		delete $self->{children}{$name};
		my $output = read_file($self->{server}->folder . "/$name.log");
		croak "$name has stopped:\n$output" if $name =~ /^load/x;
		print "$name failed:\n$output" if $?;
	}
	return;
}

sub _start_load
{
	my ($self, $script, $server, $rate) = @_;
	return $self->_spawn(
		"load-$script", qw(pgbench --no-vacuum --protocol=prepared --client=2 --max-tries=3),
		"--rate=$rate", '--time=' . 2 * $self->{seconds},
		'--define=keep=' . max(1, int($self->{seconds} / 60)),
		'--file=' . project_path("bench/soak/$script.sql"), $server->conninfo);
}

# Runs the advisor's commands, for one index of a table at a time.
sub _follow_advice
{
	my ($self) = @_;
	my $listed = 'SELECT table_name::text, commands FROM killidx_candidates';

	for my $row ($self->{server}->db->rows($listed))
	{
		my ($table, $commands) = @{$row};
		next if !$commands || $self->{children}{"switch-$table"};
		$self->_spawn("switch-$table", qw(psql -Xq --set=ON_ERROR_STOP=1),
			(map { "--command=$_" } @{$commands}), $self->{server}->conninfo);
	}
	return;
}

# Each statement's calls, buffers and milliseconds since the last sample.
sub _statements
{
	my ($db) = @_;
	my @rows = $db->rows(<<~'SQL');
		SELECT substring(query FROM '^\w+ /\* (\S+ \w+ \w+) \*/') AS name, sum(calls),
			sum(shared_blks_hit + shared_blks_read), sum(total_exec_time)
		FROM pg_stat_statements GROUP BY name
		SQL
	$db->query('SELECT pg_stat_statements_reset()');
	return map { $_->[0] => { calls => $_->[1], buffers => $_->[2], ms => $_->[3] } }
	  grep { defined $_->[0] } @rows;
}

# An index goes by its table, method and first column, which a switch keeps.
sub _sample
{
	my ($self, $tick) = @_;
	my $db = $self->{server}->db;
	my %sample = (statements => { map { _statements($_) } $db, $self->{standby}->db });

	$sample{pages} = { map { @{$_} } $db->rows(<<~"SQL") };
		SELECT name, pg_relation_size(name) / 8192 FROM unnest('{@{[ join q{,}, @TABLES ]}}'::text[]) name
		UNION ALL
		SELECT concat_ws(' ', indrelid::regclass, attname, amname), max(pg_relation_size(c.oid)) / 8192
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
		JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
		WHERE indisvalid AND indrelid::regclass::text = ANY ('{@{[ join q{,}, @TABLES ]}}')
		GROUP BY 1
		SQL
	for my $table ($tick % report_ticks() ? () : @TABLES)
	{
		($sample{rows}{$table}) = $db->rows(
			"SELECT reltuples, (SELECT count(*) FROM $table) FROM pg_class WHERE oid = '$table'::regclass");
	}
	return \%sample;
}

# Returns the samples.
sub run
{
	my ($self) = @_;
	my @reports = map { Bench::Session->new($self->{server}) } 1, 2;
	my $forgotten = Bench::Session->new($self->{server});
	my ($start, @samples) = (time);

	$self->_start_load('primary', $self->{server}, $self->{rate});
	$self->_start_load('standby', $self->{standby}, $self->{rate} / 5);
	for my $tick (0 .. ticks() - 1)
	{
		if ($tick % (report_ticks() / 2) == 0)
		{
			push @reports, shift @reports;
			$reports[0]->query('COMMIT') if $tick >= report_ticks();
			$reports[0]->query("$SNAPSHOT; SELECT count(DISTINCT name) FROM accounts");
		}
		$forgotten->query("$SNAPSHOT; SELECT 1") if $tick == forgotten_from();

		sleep max(0, $start + ($tick + 1) * $self->{seconds} / ticks() - time);
		push @samples, $self->_sample($tick);
		$self->_reap;
		$self->_follow_advice if $self->{follow};
	}
	$self->{server}->db->query(<<~'SQL') if $self->{follow};
		SELECT killidx_verify(indexrelid, true)
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
		WHERE amname = 'killidx' AND indisvalid AND NOT EXISTS (
			SELECT FROM pg_locks WHERE relation = indrelid AND mode = 'ShareUpdateExclusiveLock')
		SQL
	return \@samples;
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $!, $@) = (0, 0, q{});
	for my $pid (values %{ $self->{children} // {} })
	{
		kill 'TERM', $pid;
		waitpid $pid, 0;
	}
	delete $self->{standby};
	return;
}

1;
