package Killidx::Torture;

# A primary and a standby under the random load in t/torture.

use strict;
use warnings;

use File::Basename qw(basename dirname);
use IPC::Run;
use Killidx::Alarms;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my $scripts = dirname(__FILE__) . '/../../torture';

# Seconds after which whatever has not finished is taken to hang.
my $patience = $PostgreSQL::Test::Utils::timeout_default;

$ENV{PGCTLTIMEOUT} = $patience;    ## no critic (RequireLocalizedPunctuationVars)

my $settings = <<'END';
autovacuum = on
killidx.cleaner = on
killidx.cleaner_share = 100
max_connections = 60
max_worker_processes = 16
wal_keep_size = 1GB
wal_sender_timeout = 0
wal_receiver_timeout = 0
wal_retrieve_retry_interval = 20ms
wal_receiver_status_interval = 1s
max_standby_streaming_delay = -1
autovacuum_naptime = 2s
deadlock_timeout = 50ms
log_checkpoints = off
log_replication_commands = off
max_parallel_workers_per_gather = 0
parallel_setup_cost = 0
parallel_tuple_cost = 0
min_parallel_index_scan_size = 0
min_parallel_table_scan_size = 0
END

# The server does not notice when replay holds a table's lock and waits for the
# snapshot of a query that wants it.  This timeout ends that deadlock.
my $standby_settings = "lock_timeout = 10s\n";
my $standby_deadlock = qr/due to lock timeout/;

# The servers preload the library unless KILLIDX_PRELOAD is 0.
sub preloads { return $ENV{KILLIDX_PRELOAD} // 1 }

# Takes more settings, and the names of more scripts to load.
sub start
{
	my ($class, $more_settings, @more_scripts) = @_;
	my $primary = start_node(
		'primary',
		preload => preloads(),
		conf => $settings . $more_settings,
		init => { extra => [ '--data-checksums', '--no-locale' ] });

	sql($primary, 'ALTER DATABASE postgres SET killidx.test_fixed_samples = off');
	sql($primary, slurp_file("$scripts/$_.sql"))
	  for qw(tables writers readers partitions), @more_scripts;

	# This logs whom a command cancels when it waits for autovacuum.
	sql($primary, 'ALTER DATABASE postgres SET log_min_messages = debug1');
	return bless {
		primary => $primary,
		standby => start_standby($primary, 'standby', conf => $standby_settings),
		clients => [],
		counts => {},
		log_read => {}
	}, $class;
}

sub nodes { my ($self) = @_; return @$self{qw(primary standby)} }
sub swap_roles { my ($self) = @_; return @$self{qw(primary standby)} = reverse $self->nodes }
sub counts { my ($self) = @_; return $self->{counts} }

# Has the time come to stop early?  See tools/torture.
sub told_to_stop
{
	return $ENV{KILLIDX_STOP_FILE} && -e $ENV{KILLIDX_STOP_FILE};
}

sub configure
{
	my ($self, %values) = @_;

	for my $node ($self->nodes)
	{
		sql($node,
			join '', "LOAD 'killidx';", (map { "ALTER SYSTEM SET $_ = '$values{$_}';" } keys %values),
			'SELECT pg_reload_conf()');
	}
	return;
}

# Starts a client program in the background, and returns a record of it.
sub launch
{
	my ($self, $node, @command) = @_;
	my $client = { node => $node, program => $command[0], output => '', errors => '' };

	$client->{harness} = IPC::Run::start([ @command, $node->connstr('postgres') ],
		'<', '/dev/null', '>', \$client->{output}, '2>', \$client->{errors});
	push @{ $self->{clients} }, $client;
	return $client;
}

# Starts clients that choose among scripts, each given as NAME or NAME@WEIGHT.
sub add_clients
{
	my ($self, $node, $count, $seconds, @choices) = @_;

	return $self->launch(
		$node, 'pgbench', '--no-vacuum', "--client=$count", "--time=$seconds",
		'--random-seed=' . int(rand 2**31),
		map { "--file=$scripts/clients/" . s/(?=@|$)/.sql/r } @choices);
}

sub add_psql
{
	my ($self, $node, $script) = @_;
	return $self->launch($node, 'psql', '-XAtq', '--set=ON_ERROR_STOP=1',
		"--file=$scripts/clients/$script.sql");
}

# Starts a switch, unless one is under way.
sub keep_switching
{
	my ($self) = @_;

	return if grep { $_->{switches} && $self->is_running($_) } @{ $self->{clients} };
	$self->add_psql($self->{primary}, 'switch')->{switches} = 1;
	return;
}

# Returns the errors of a switch that its interruptions do not explain.  These
# do: a timeout, a lock not had, a deadlock, and a copy that is missing or invalid.
sub judge_switch
{
	my ($self, $client) = @_;
	my ($before, $after) = $client->{output} =~ /^(btree|killidx)$/mg;
	my @errors = $client->{errors} =~ /\b((?:ERROR|FATAL|error):.*\n)/g;

	$self->{counts}{switches_interrupted}++ if @errors;
	$self->{counts}{"switches_$_"}++
	  for $after && $after ne $before
	  ? ("to_$after", $client->{output} =~ /^(blocking|partitioned)$/mg)
	  : ();
	return join '', grep { !/^ERROR:  (?:57014|55P03|40P01|55000|42P01):/ } @errors;
}

sub show_backtraces
{
	my ($node) = @_;
	my $activity = $node->safe_psql(
		'postgres', q{
		SELECT pid, backend_type, wait_event_type, wait_event, left(query, 60)
		FROM pg_stat_activity WHERE state IS DISTINCT FROM 'idle'},
		timeout => 30);

	diag $node->name, ":\n$activity";
	diag scalar qx(gdb -batch -ex 'backtrace 16' -p $_ 2>&1 | grep '^#')
	  for $activity =~ /^(\d+)\|/mg;
	return;
}

# Waits for a condition, and shows what the servers are doing if it never holds.
sub await
{
	my ($self, $what, $condition) = @_;
	my $deadline = time + $patience;

	until ($condition->())
	{
		if (time > $deadline)
		{
			show_backtraces($_) for $self->nodes;
			die "timed out waiting for $what";
		}
		sleep 0.02;
	}
	return;
}

# Also collects what the client has written.
sub is_running
{
	my ($self, $client) = @_;

	return 0 unless $client->{harness}->pumpable;
	$client->{harness}->pump_nb;
	return 1;
}

sub count_transactions
{
	my ($self, $client) = @_;
	my $prefix = $client->{node} == $self->{standby} ? 'standby_' : '';
	my %done = $client->{output} =~ /^SQL script \d+: (\S+)\n.*\n - (\d+) trans/mg;

	%done = $client->{output} =~ /^transaction type: (\S+\.sql)\n.*?actually processed: (\d+)/ms
	  unless %done;
	$self->{counts}{ $prefix . basename($_, '.sql') } += $done{$_} for keys %done;
	return;
}

# Lets the clients work for so long, or until told to stop, and calls a function
# each second.  Returns the time.
sub let_clients_work
{
	my ($self, $seconds, $each_second) = @_;

	for my $elapsed (1 .. $seconds - 1)
	{
		$each_second->();
		sleep 1;
		$self->is_running($_) for @{ $self->{clients} };
		next if $elapsed < 3 || !told_to_stop();

		# This is how pgbench learns that its time is up.
		$_->{harness}->signal('ALRM')
		  for grep { $_->{program} eq 'pgbench' && $self->is_running($_) } @{ $self->{clients} };
		return $elapsed;
	}
	return $seconds;
}

sub complaints_of
{
	my ($self, $client) = @_;
	my $text = $client->{errors} =~ s/^pgbench: setting random seed.*\n//mr;
	my @errors = $text =~ /^(.*(?:ERROR|FATAL|aborted in).*)/mg;

	return $self->judge_switch($client) if $client->{switches};

	# Only the log tells who cancelled a statement, so alarms() judges these.
	return '' if @errors && !grep { !/canceling statement due to user request/ } @errors;
	return $text
	  if $client->{node} != $self->{standby} || !@errors || grep { !/$standby_deadlock/ } @errors;
	$self->{counts}{standby_deadlocks}++;
	return '';
}

# Waits for all clients to end, and returns their complaints.
sub finish_clients
{
	my ($self) = @_;
	my @clients = splice @{ $self->{clients} };

	$self->await('the clients', sub { !grep { $self->is_running($_) } @clients });
	for my $client (@clients)
	{
		$client->{harness}->finish;
		$self->count_transactions($client);
	}
	return join '', map { $self->complaints_of($_) } @clients;
}

# After a crash: ends the clients that have outlived it, or not noticed yet.
sub dismiss_clients
{
	my ($self) = @_;

	$self->{disrupted} = 1;
	for my $client (splice @{ $self->{clients} })
	{
		$client->{harness}->signal('KILL') if $client->{program} eq 'pgbench';
		$self->await('a client', sub { !$self->is_running($client) });
		$client->{harness}->finish;
	}
	return;
}

sub is_alive
{
	my ($pid) = @_;
	return (eval { slurp_file("/proc/$pid/stat") } // '') =~ /\) [^Z] /;
}

# Stopping first keeps a write from being torn, which only full-page writes repair.
sub slay
{
	my ($self, @pids) = @_;

	kill 'STOP', @pids;
	sleep 0.02;
	kill 'KILL', @pids;
	$self->await('processes to die', sub { !grep { is_alive($_) } @pids });
	return;
}

sub kill_server
{
	my ($self, $node) = @_;
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /(\d+)/;

	# Until it has really stopped, the postmaster can still start a child.
	kill 'STOP', $postmaster;
	$self->await('the postmaster to stop',
		sub { slurp_file("/proc/$postmaster/stat") =~ /\) T / });
	my @children = split ' ', slurp_file("/proc/$postmaster/task/$postmaster/children");
	kill 'STOP', @children;
	$node->kill9;
	$self->slay(@children);
	$self->await('the postmaster to die', sub { !is_alive($postmaster) });

	# Until someone reaps the postmaster, its lock files would seem to be in use.
	unlink $node->data_dir . '/postmaster.pid',
	  $node->host . '/.s.PGSQL.' . $node->port . '.lock';
	return;
}

sub stop
{
	my ($self) = @_;

	$self->{disrupted} = 1;
	$_->stop for reverse $self->nodes;
	return;
}

# Verifies every index on both servers, and compares it with its table.
sub check_everything
{
	my ($self, $label) = @_;

	for my $node ($self->nodes)
	{
		my (undef, $output, $errors) = $node->psql(
			'postgres',
			'SELECT check_everything() = count(*) AND check_partitions() = 3 FROM shapes',
			timeout => $patience);

		is("$output$errors", 't', "$label: the indexes are sound on the " . $node->name)
		  or return 0;
	}
	return 1;
}

# Adds up the last count that each session has logged, which is a lower bound.
sub count_page_scans
{
	my ($self, $node, $log) = @_;
	my %of_pid = $log =~ /\[(\d+)\] .*LOG:  page scans: (\d+)$/mg;

	$self->{counts}{ $node == $self->{standby} ? 'standby_page_scans' : 'page_scans' } += $_
	  for values %of_pid;
	return;
}

# Returns the new entries of the servers' logs that tell of a fault or a leak.
# The options are those of alarms_in, for the standby.
sub alarms
{
	my ($self, %options) = @_;
	my $disrupted = delete $self->{disrupted};
	my @alarms;

	for my $node ($self->nodes)
	{
		my $file = $node->logfile;
		my $text = slurp_file($file, $self->{log_read}{$file});

		$self->{log_read}{$file} += length $text;
		$self->count_page_scans($node, $text);
		$self->{counts}{deadlocks} += () = $text =~ /ERROR:  deadlock detected/g;
		push @alarms,
		  alarms_in($text,
			disrupted => $disrupted,
			$node == $self->{standby} ? (%options, expected => [$standby_deadlock]) : ());
	}
	return join '', @alarms;
}

sub report
{
	my ($self) = @_;
	my $counts = $self->{counts};

	note 'counts: ', join ' ', map { "$_=$counts->{$_}" } sort keys %$counts;
	return;
}

1;
