# What queries on a standby see while the primary marks, removes and reuses.
use strict;
use warnings;

use Killidx::Churn;
use Killidx::Test;
use Test::More;

my $primary = start_node(
	'primary',
	preload => 1,
	conf => "max_standby_streaming_delay = 0\nwal_receiver_status_interval = 1s");
my $standby = start_standby($primary, 'standby');
my $writer = session($primary);
my $reader = session($standby);

my $ALL = "SELECT count(*), sum(k) FROM n WHERE k > 0";
my $FIRST = 'SELECT k FROM n ORDER BY k LIMIT 1';
my $LAST = 'SELECT k FROM n ORDER BY k DESC LIMIT 1';
my $FEW = 'SELECT k FROM n WHERE k > 0';

# The heap is never full enough to be pruned, so any conflict is the index's.
sub create_numbers
{
	my ($rows) = @_;

	sql(
		$writer, qq{
		DROP TABLE IF EXISTS n;
		CREATE TABLE n (k bigint, v integer) WITH (fillfactor = 40);
		INSERT INTO n SELECT generate_series(1, $rows);
		ALTER TABLE n SET (fillfactor = 100);
		CREATE INDEX ni ON n USING killidx (k)});
	catch_up($writer, $standby);
	return;
}

sub delete_numbers
{
	my ($condition) = @_;
	return sql($writer, using('seq') . "DELETE FROM n WHERE $condition");
}

sub read_on_primary
{
	my ($query) = @_;

	answer($writer, 'index', $query) for 1 .. 3;
	catch_up($writer, $standby);
	return;
}

sub old_snapshot
{
	my $session = session($standby);

	sql($session, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	return $session;
}

sub sees_all_rows
{
	my ($session, $rows, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(answer($session, $_, $ALL), "$rows|" . $rows * ($rows + 1) / 2, "$name: $_")
	  for qw(index only bitmap);
	return;
}

sub set_feedback
{
	my ($value) = @_;

	set_setting($standby, 'hot_standby_feedback', $value);
	wait_until($writer,
		"SELECT (backend_xmin IS NOT NULL) = '$value' FROM pg_stat_replication");
	return;
}

# Each of these ends the first 1,500 rows and has their entries removed.
my $SCAN = using('index') . "$ALL; $ALL";
my $DELETE = using('seq') . 'DELETE FROM n WHERE k <= 1500;';
my %removals = (
	'a scan' => $DELETE . $SCAN,
	'a bitmap scan' => $DELETE . using('bitmap') . "$ALL; $ALL",
	'a scan after updates' => using('seq')
	  . "UPDATE n SET k = -k WHERE k <= 1500; $SCAN",
	'a scan after HOT updates' => using('seq')
	  . "UPDATE n SET v = 1 WHERE k <= 1500; $DELETE $SCAN",
	'an insert' => $DELETE . 'INSERT INTO n SELECT generate_series(1, 300)',
	'a scan after marks' => $DELETE
	  . "SET killidx.reclaim = off; $SCAN; RESET killidx.reclaim; $SCAN",
	'a scan after retirement' => $DELETE
	  . "SET killidx.kill_tuples = off; $SCAN; RESET killidx.kill_tuples; $SCAN");

for my $format (qw(generic builtin compact))
{
	set_setting($primary, 'killidx.wal_format', $format);
	for my $removal (sort keys %removals)
	{
		create_numbers(2000);
		my $old = old_snapshot();
		sql($writer, $removals{$removal});
		catch_up($writer, $standby);
		like(
			($old->attempt(using('index') . $ALL))[1],
			qr/conflict with recovery/,
			"$format: removal by $removal ends an old snapshot");
	}

	# The standby's snapshot is older than only the last of two deleters.
	create_numbers(2000);
	delete_numbers('k % 2 = 0');
	catch_up($writer, $standby);
	my $old = old_snapshot();
	delete_numbers('k % 4 = 1');
	read_on_primary($ALL);
	like(
		($old->attempt(using('index') . $ALL))[1],
		qr/conflict with recovery/,
		"$format: the conflict names the last deleter");

	create_numbers(2000);
	sql($writer, $DELETE);
	catch_up($writer, $standby);
	my $new = old_snapshot();
	read_on_primary($ALL);
	is(stat_of($new, 'ni', 'entries'), 500, "$format: a newer snapshot survives");
	sql($new, 'COMMIT');
}

# Rows that one transaction made and ended were visible to nobody.  It makes no
# difference whether the primary has an older snapshot when they are found.
for my $ending ('', 'UPDATE n SET v = 1 WHERE k > 2000;', 'UPDATE n SET k = k + 1 WHERE k > 2000;')
{
	for my $held (0, 1)
	{
		create_numbers(2000);
		my $old = old_snapshot();
		my $holder = session($primary);

		sql($holder, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') if $held;
		sql($writer,
				using('seq')
			  . "BEGIN; INSERT INTO n SELECT generate_series(2001, 2600); $ending"
			  . 'DELETE FROM n WHERE k > 2000; COMMIT');
		read_on_primary($ALL);
		sql($holder, 'COMMIT') if $held;
		read_on_primary($ALL);
		cmp_ok(stat_of($writer, 'ni', 'entries'), '<', 2032, 'their entries are removed');
		sees_all_rows($old, 2000, "no conflict for unseen rows, held $held: $ending");
		sql($old, 'COMMIT');
	}
}

# The first row behind a deleted run.
create_numbers(50_000);
delete_numbers('k <= 24000 OR k > 26000');
read_on_primary($_) for $FIRST, $LAST;
buffers($reader, 'index', $FIRST);
cmp_ok(buffers($reader, 'index', $_), '<=', 8, "cheap after the primary ran $_")
  for $FIRST, $LAST;

# Feedback holds the primary's horizon, so entries can only be retired.
create_numbers(50_000);
{
	my $old = old_snapshot();

	set_feedback('on');
	delete_numbers('k <= 49000');
	read_on_primary($FIRST);
	is(stat_of($writer, 'ni', 'entries, dead_entries, retired_entries'),
		'50000|0|49000', 'feedback lets entries be retired and no more');
	for my $db ($writer, $reader)
	{
		my $name = 'a new snapshot on the ' . $db->node->name;

		is(answer($db, 'index', $FIRST), 49_001, "$name finds the first row");
		cmp_ok(buffers($db, $_, $FIRST), '<=', 40, "$name skips: $_") for qw(index only);
		cmp_ok(buffers($db, 'bitmap', $FEW), '<=', 40, "$name skips: bitmap");
	}
	sees_all_rows($old, 50_000, 'the snapshot behind the feedback');
	is(answer($old, 'index', $FIRST), 1, 'it finds its own first row');
	verifies($old, 'ni', 'it verifies');

	sql($old, 'COMMIT');
	set_feedback('off');
	catch_up($writer, $standby);
	read_on_primary($ALL);
	is(stat_of($reader, 'ni', 'entries'), 1000, 'without feedback the run goes');
}

# Replay does not wait for an index-only cursor's pin.  The cursor's snapshot is
# too new to conflict, and it holds no heap page that VACUUM needs.
for my $order (qw(ASC DESC))
{
	my $query = "SELECT k FROM n ORDER BY k $order";

	create_numbers(2000);
	sql($writer, 'VACUUM n');
	delete_numbers('k BETWEEN 101 AND 1880');
	catch_up($writer, $standby);
	my $expected = answer($reader, 'seq', $query);

	answer($reader, 'only', $query);
	my $head = sql($reader, "BEGIN; DECLARE c CURSOR FOR $query; FETCH 30 FROM c");
	sql($writer, 'VACUUM (TRUNCATE off) n');
	catch_up($writer, $standby);
	is("$head\n" . sql($reader, 'FETCH ALL FROM c; COMMIT'),
		$expected, "an index-only cursor returns no vacuumed row: $order");
}

# The leaves ahead of a cursor are emptied, freed, and used for other keys.  The
# cursor stops on its first leaf, and on a heap page with no deleted row.
for my $order (qw(ASC DESC))
{
	my $query = "SELECT k::integer FROM t ORDER BY t.k $order";

	create_wide_table($writer);
	sql($writer, add_rows(1, 600) . 'DELETE FROM t WHERE k::integer BETWEEN 19 AND 594');
	catch_up($writer, $standby);
	my $expected = answer($reader, 'seq', $query);

	answer($reader, 'index', $query);
	my $count = $order eq 'ASC' ? 17 : 2;
	my $head = sql($reader, "BEGIN; DECLARE c CURSOR FOR $query; FETCH $count FROM c");
	sql($writer, scan_all(2));
	cmp_ok(stat_of($writer, 'i', 'free_pages'), '>', 25, "pages are freed: $order");
	sql($writer, add_rows(1001, 1400) . add_rows(200, 500));
	is(stat_of($writer, 'i', 'free_pages'), 0, "pages are reused: $order");
	catch_up($writer, $standby);
	is("$head\n" . sql($reader, 'FETCH ALL FROM c; COMMIT'),
		$expected, "a cursor outlasts the reuse of pages: $order");
}

# Dead marks raise no conflict, so a standby's snapshots must disregard them.
# That stays so after promotion, and for whoever takes such a snapshot over.
create_numbers(2000);
{
	my $old = old_snapshot();
	my $id = sql($old, 'SELECT pg_export_snapshot()');

	sql($writer, "SET killidx.reclaim = off; $DELETE");
	read_on_primary($ALL);
	is(stat_of($reader, 'ni', 'dead_entries'), 1500, 'the standby has the dead marks');
	sees_all_rows($old, 2000, 'dead marks are disregarded');

	$standby->promote;
	answer($reader, 'index', $ALL) for 1 .. 3;
	sees_all_rows($old, 2000, 'after promotion');

	sql($reader,
		"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$id'");
	sees_all_rows($reader, 2000, 'imported after promotion');
	verifies($reader, 'ni', 'imported after promotion: verifies');

	sql(
		$old, q{
		SELECT set_config(name, 'on', false) FROM pg_settings
		WHERE name IN ('force_parallel_mode', 'debug_parallel_query')});
	sees_all_rows($old, 2000, 'in a worker after promotion');
}

done_testing();
