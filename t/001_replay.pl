# Standbys replay generic and compact WAL to the same bytes.  One of them lacks the
# library, meets compact WAL, gets the library, and is rid of it again.
use strict;
use warnings;

use Killidx::Churn;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = start_node(
	'primary',
	preload => 1,
	conf => "killidx.wal_format = generic\nwal_keep_size = 1GB");
sql($primary, 'CREATE EXTENSION pg_walinspect');
my $standby = start_standby($primary, 'standby', preload => 0);

# Runs the rounds, each in the next of the formats.  Returns the kinds of record
# that the index has logged.
sub replay_rounds
{
	my ($label, @formats) = @_;
	my $writer = session($primary);
	my $reader = session($standby);
	my $start = sql($writer, 'SELECT pg_current_wal_insert_lsn()');

	sql($writer, "SET wal_consistency_checking = 'generic, killidx'");
	create_wide_table($writer);
	for my $round (rounds())
	{
		my $name = "$label, $round->{name}";

		push @formats, shift @formats;
		use_format($writer, $formats[0]);
		sql($writer, $round->{sql});
		catch_up($writer, $standby);
		is(stat_of($reader, 'i', $round->{effect}), 't', "$name: took place")
		  or diag stat_of($reader, 'i', '*');
		is(stat_of($reader, 'i', '*'), stat_of($writer, 'i', '*'),
			"$name: same shape");
		is_sound($reader, $name);
	}
	return sql(
		$writer, qq{
		SELECT string_agg(DISTINCT record_type COLLATE "C", ' ')
		FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
		WHERE resource_manager IN ('killidx', 'Generic')});
}

sub use_format
{
	my ($session, $format) = @_;
	my $check = "SELECT current_setting('killidx.wal_format') = '$format'";

	return if sql($session, $check) eq 't';
	sql($session,
		"ALTER SYSTEM SET killidx.wal_format = $format; SELECT pg_reload_conf()");
	wait_until($session, $check);
	return;
}

sub restart_with
{
	my ($node, $libraries, $mode) = @_;

	$node->stop($mode, fail_ok => 1);
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->start;
	return;
}

is(replay_rounds('generic', 'generic'), 'Generic', 'only generic WAL was written');

# The standby shuts down at the first compact record.
use_format(session($primary), 'compact');
sql($primary, add_rows(5001, 5100));
$standby->wait_for_log(qr/database system is shut down/);
like(
	slurp_file($standby->logfile),
	qr/resource manager with ID \d+ not registered/,
	'replay without the library stops');
restart_with($standby, 'killidx', 'immediate');
catch_up($primary, $standby);
is(answer($standby, 'index', 'SELECT count(*) FROM t WHERE k > wide(5000)'),
	100, 'replay goes on with the library');

is( replay_rounds('compact', 'compact'),
	join(' ', record_types()),
	'every type of record was checked');
like(replay_rounds('mixed', 'generic', 'compact'),
	qr/Generic.*INSERT/, 'one index saw both formats');

# Crash recovery needs the library too.
use_format(session($primary), 'compact');
sql($primary, add_rows(6001, 6100));
$primary->stop('immediate');
$primary->append_conf('postgresql.conf', "shared_preload_libraries = ''");
ok(!$primary->start(fail_ok => 1), 'crash recovery without the library stops');
restart_with($primary, 'killidx', 'immediate');
is(answer($primary, 'index', 'SELECT count(*) FROM t WHERE k > wide(6000)'),
	100, 'crash recovery goes on with the library');

# To stop preloading: switch to generic WAL, and then let every server make a
# checkpoint beyond the last compact record, the primary first.
sql($primary, add_rows(7001, 7100));
use_format(session($primary), 'generic');
sql($primary, 'CHECKPOINT;' . add_rows(7101, 7200));
catch_up($primary, $standby);
sql($standby, 'CHECKPOINT');
restart_with($_, '', 'immediate') for $standby, $primary;
sql($primary, add_rows(7201, 7300));
catch_up($primary, $standby);
is_sound(session($_), $_->name . ' without preloading') for $primary, $standby;

# A promoted standby takes over a tree with marks, summaries and free pages.
create_wide_table($primary);
my @rounds = rounds();
sql($primary, $_->{sql}) for splice @rounds, 0, 5;
catch_up($primary, $standby);
$primary->stop;
$standby->promote;
my $promoted = session($standby);
for my $round (@rounds)
{
	sql($promoted, $round->{sql});
	is_sound($promoted, "promoted, $round->{name}");
}

done_testing();
