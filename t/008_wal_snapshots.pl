# Scans beside snapshots that are made from WAL: a replication slot's, and a
# standby's.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $primary = start_node(
	'primary',
	conf => q{
wal_level = logical
synchronous_standby_names = 'absent'
synchronous_commit = local});

sub create_table
{
	my ($name, $rows) = @_;

	sql(
		$primary, qq{
		CREATE TABLE $name AS SELECT generate_series(1, $rows) AS a;
		CREATE INDEX ${name}_a ON $name USING killidx (a)});
	return "SELECT a FROM $name WHERE a > 0 ORDER BY a";
}

sub waits_for
{
	my ($waiter, $holder) = @_;
	return $holder->pid . ' = ANY (pg_blocking_pids(' . $waiter->pid . '))';
}

# A slot's snapshot sees a transaction as committed once its commit is logged,
# and leaves hint bits that say so.  Here the deleter then waits for a standby,
# and is still running for everyone else.
my $query = create_table('early', 1000);
my ($first, $later, $deleter) = map { session($primary) } 1 .. 3;
my $slot = session($primary, 'postgres', 'replication=database');

sql($first, 'BEGIN; SELECT txid_current()');
$slot->start(
	q{BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ;
	CREATE_REPLICATION_SLOT s TEMPORARY LOGICAL pgoutput (SNAPSHOT 'use');
	SELECT count(*) FROM early; COMMIT});
wait_until($primary, 'SELECT ' . waits_for($slot, $first));
sql($later, 'BEGIN; SELECT txid_current()');
sql($first, 'COMMIT');
wait_until($primary, 'SELECT ' . waits_for($slot, $later));
$deleter->start('SET synchronous_commit = on; DELETE FROM early');
wait_until($primary,
	"SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
sql($later, 'COMMIT');

# Some servers make the slot wait for the deleter, and so leave no hints.
wait_until($primary,
		"SELECT query LIKE 'COMMIT%' OR "
	  . waits_for($slot, $deleter)
	  . ' FROM pg_stat_activity WHERE pid = '
	  . $slot->pid);
answer($primary, 'bitmap', $query);
sql($primary, 'SELECT txid_current()');
is(stat_of($primary, 'early_a', 'retired_entries'),
	0, 'hint bits do not retire the rows of a running deleter');
index_agrees($primary, $query, 'new snapshots see those rows');

sql($primary, 'SELECT pg_cancel_backend(' . $deleter->pid . ')');
$deleter->outcome;
$slot->finish;
$slot->quit;

# Logical decoding can read a row that one transaction inserts and deletes, if its
# table is a catalog.  The entry stays until decoding is past it, and then goes
# without the conflict that would invalidate a standby's slot.
my $brief = create_table('brief', 0);
sql(
	$primary, q{
	CREATE EXTENSION pg_walinspect;
	ALTER TABLE brief SET (user_catalog_table = on);
	SELECT pg_create_logical_replication_slot('held', 'pgoutput');
	BEGIN; INSERT INTO brief SELECT generate_series(1, 100); DELETE FROM brief; COMMIT});
answer($primary, 'index', $brief);
is(stat_of($primary, 'brief_a', 'entries, dead_entries'),
	'100|0', 'a slot keeps the entries of unseen rows in a catalog');

my $start =
  sql($primary, "SELECT pg_current_wal_insert_lsn() FROM pg_drop_replication_slot('held')");
answer($primary, 'index', $brief);
catch_up($primary);
is(stat_of($primary, 'brief_a', 'entries'), 0, 'without the slot they go');
is( sql(
		$primary, qq{
		SELECT count(*) FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
		WHERE resource_manager = 'Btree' AND description ~ '(Horizon:?|Xid) (0:)?[1-9]'}),
	0,
	'and raise no conflict');

# On a standby, an index-only scan passes invisible rows by itself.
my $over_deleted = create_table('deleted', 50_000);
sql($primary, 'DELETE FROM deleted');
my $standby = start_standby($primary, 'standby');
my $reader = session($standby);

is(answer($reader, 'only', $over_deleted), '', 'the rows are invisible');
my $fetched = "SELECT pg_stat_get_xact_blocks_fetched('deleted_a'::regclass)";
my $before = sql($reader, "BEGIN; $fetched; SAVEPOINT s");
my (undef, $error) = $reader->attempt(
	qq{SET killidx.stop_action = cancel; SET killidx.stop_after = 2;
	SET killidx.stop_at = 'scan-under-lock'; $over_deleted});
like($error, qr/canceling statement/, 'that scan can be cancelled');
cmp_ok(sql($reader, "ROLLBACK TO s; $fetched; ROLLBACK") - $before,
	'<', 10, 'and stops at once');

# A slot's snapshot does not say that it was made on a standby.  The table is too
# small to be pruned, so nothing conflicts with it.
SKIP:
{
	skip 'standbys have no logical slots', 2
	  if sql($primary, 'SHOW server_version_num') < 160_000;

	my $all = create_table('small', 100);
	catch_up($primary, $standby);
	my $exporter = session($standby, 'postgres', 'replication=database');
	$exporter->start(
		"CREATE_REPLICATION_SLOT s TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')");
	wait_until($standby, 'SELECT count(restart_lsn) = 1 FROM pg_replication_slots');
	sql($primary, 'SELECT pg_log_standby_snapshot()');
	my $id = (split /\|/, $exporter->finish)[2];

	sql($primary, 'DELETE FROM small WHERE a + 0 > 10');
	sql($primary, 'SET killidx.reclaim = off;' . using('index') . $all);
	catch_up($primary, $standby);
	$standby->promote;
	is(stat_of($standby, 'small_a', 'dead_entries'), 90, 'entries are marked dead');

	sql($reader,
		"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$id'");
	is( answer($reader, 'index', $all),
		join("\n", 1 .. 100),
		'a snapshot from a slot on the former standby still sees them');
}

done_testing();
