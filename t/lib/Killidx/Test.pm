# What the TAP tests share.  Where a function takes $db, that is a node, which
# makes a new connection, or a session, which keeps its transaction and snapshot.
package Killidx::Test;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use JSON::PP qw(decode_json);
use Killidx::Node;
use Killidx::Session;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT = qw(
  start_node start_standby catch_up set_setting session sql wait_until
  using buffers answer index_agrees verifies stat_of
  pause_at resume);

my %SWITCH_OF = (
	seq => 'seqscan',
	index => 'indexscan',
	only => 'indexonlyscan',
	bitmap => 'bitmapscan');
my %PLAN_OF = (
	seq => qr/Seq Scan/,
	index => qr/(?<!Bitmap )Index Scan/,
	only => qr/Index Only Scan/,
	bitmap => qr/Bitmap Index Scan/);

sub _configure
{
	my ($node, %options) = @_;

	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '" . ($options{preload} ? 'killidx' : '') . "'")
	  if defined $options{preload};
	$node->append_conf('postgresql.conf', $options{conf}) if $options{conf};
	return;
}

# Starts a primary with the extension created, and with nothing that cleans up
# unasked.  Options: preload, conf (more settings), init (for the node's init),
# install_path (of another version).
sub start_node
{
	my ($name, %options) = @_;
	my $node = Killidx::Node->new($name, install_path => $options{install_path});

	$node->init(allows_streaming => 1, %{ $options{init} // {} });
	$node->append_conf(
		'postgresql.conf', q{
autovacuum = off
killidx.cleaner = off
jit = off
log_statement = none
max_connections = 40
max_prepared_transactions = 5
max_wal_size = 1GB
shared_buffers = 32MB
wal_log_hints = off
});
	_configure($node, %options);
	$node->start;
	sql($node, 'CREATE EXTENSION killidx');
	return $node;
}

# Starts a streaming standby with its primary's settings.  Options: preload, conf.
sub start_standby
{
	my ($primary, $name, %options) = @_;
	my $standby = Killidx::Node->new($name);

	$primary->backup($name);
	$standby->init_from_backup($primary, $name, has_streaming => 1);
	_configure($standby, %options);
	$standby->start;
	return $standby;
}

# A standby shuts down when replay fails.  This ends the test with the reason.
sub _fail_if_stopped
{
	my ($standby) = @_;
	my $name = $standby->name;

	return if -e $standby->data_dir . '/postmaster.pid';
	fail("$name is still replaying");
	diag(grep { /\b(?:FATAL|PANIC|TRAP|CONTEXT):/ }
		  split /^/, slurp_file($standby->logfile));
	$standby->stop('immediate', fail_ok => 1);
	croak "$name has stopped";
}

# Waits until the standbys have replayed everything.  A read commits nothing, so
# its WAL has to be flushed first; the commit that does so uses a transaction ID.
sub catch_up
{
	my ($primary, @standbys) = @_;
	my ($lsn) = split /\|/, sql(
		$primary, q{
		SELECT pg_logical_emit_message(true, 'flush', ''), txid_current()});

	# A query on the standby itself could be cancelled by what it waits for.
	for my $standby (@standbys)
	{
		my $name = $standby->name;

		wait_until(
			$primary, qq{
			SELECT bool_or(replay_lsn > '$lsn') FROM pg_stat_replication
			WHERE application_name = '$name'},
			sub { _fail_if_stopped($standby) });
	}
	return;
}

# Changes a reloadable setting, and waits until new connections get it.
sub set_setting
{
	my ($node, $name, $value) = @_;

	$node->append_conf('postgresql.conf', "$name = '$value'");
	$node->reload;
	wait_until($node, "SELECT current_setting('$name', true) = '$value'");
	return;
}

sub session
{
	my ($node, @connection) = @_;
	return Killidx::Session->new($node, @connection);
}

# Returns the output of statements, and dies if one fails.
sub sql
{
	my ($db, $sql) = @_;

	return $db->query($sql) if $db->isa('Killidx::Session');
	return $db->safe_psql('postgres', $sql);
}

# Waits for a query to return true.  The optional function may die to give up.
sub wait_until
{
	my ($db, $query, $between_tries) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until (sql($db, $query) eq 't')
	{
		$between_tries->() if $between_tries;
		croak "timed out waiting for: $query" if time > $deadline;
		usleep 10_000;
	}
	return;
}

# The statements that force one kind of scan: seq, index, only or bitmap.  They
# leave their settings in a session.
sub using
{
	my ($kind) = @_;
	my %on = ($kind => 1, $kind eq 'only' ? (index => 1) : ());

	croak "unknown kind of scan: $kind" unless $SWITCH_OF{$kind};
	return join '',
	  map { "SET enable_$SWITCH_OF{$_} = " . ($on{$_} ? 'on; ' : 'off; ') }
	  sort keys %SWITCH_OF;
}

# Runs a query with one kind of scan, and returns how many buffers it touched.
sub buffers
{
	my ($db, $kind, $query) = @_;
	my $json = sql($db,
		using($kind) . "EXPLAIN (ANALYZE, BUFFERS, TIMING off, FORMAT json) $query");
	my $plan = decode_json($json)->[0]{Plan};

	croak "not planned as a $kind scan: $json" if $json !~ $PLAN_OF{$kind};
	return $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'};
}

# Returns a query's rows, having checked that it is run with that kind of scan.
sub answer
{
	my ($db, $kind, $query) = @_;
	my $output = sql($db,
		using($kind) . "EXPLAIN (COSTS off) $query;\n\\echo ROWS\n$query");
	my ($plan, $rows) = $output =~ /\A(.*?)^ROWS(?:\n|\z)(.*)\z/ms
	  or croak "no rows follow the plan: $output";

	croak "not planned as a $kind scan: $plan" if $plan !~ $PLAN_OF{$kind};
	return $rows;
}

# One test: each kind of scan, by default all, gives a sequential scan's answer.
# The query must order or aggregate its rows.
sub index_agrees
{
	my ($db, $query, $name, @kinds) = @_;
	my $digest = "SELECT count(*), md5(string_agg(q::text, ',')) FROM ($query) q";
	my $expected = answer($db, 'seq', $digest);

	@kinds = qw(index only bitmap) unless @kinds;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply({ map { $_ => answer($db, $_, $digest) } @kinds },
		{ map { $_ => $expected } @kinds }, $name);
}

# One test: the index passes killidx_verify, with the table.
sub verifies
{
	my ($db, $index, $name) = @_;
	my $error = eval { sql($db, "SELECT killidx_verify('$index', true)"); '' } // $@;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($error, '', $name);
}

# An expression over the columns of killidx_stats.
sub stat_of
{
	my ($db, $index, $expression) = @_;
	return sql($db, "SELECT $expression FROM killidx_stats('$index')");
}

# Starts statements in a session, and returns once they wait at a stop point that
# they have passed $passes times.  A node can have one paused session.
my %gate_of;

sub pause_at
{
	my ($session, $point, $passes, $sql) = @_;
	my $gate = $gate_of{ $session->pid } = session($session->node);

	$gate->query('SELECT pg_advisory_lock(1)');
	$session->query(
		qq{LOAD 'killidx'; SET killidx.stop_action = wait;
		SET killidx.stop_after = $passes; SET killidx.stop_at = '$point'});
	$session->start($sql);
	wait_until($gate,
		'SELECT pg_backend_pid() = ANY (pg_blocking_pids(' . $session->pid . '))');
	return;
}

# Lets a paused session go on, and returns its output.
sub resume
{
	my ($session) = @_;

	delete($gate_of{ $session->pid })->query('SELECT pg_advisory_unlock(1)');
	return $session->finish;
}

1;
