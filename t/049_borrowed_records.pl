# The changes that "builtin" logs in ways of their own: removals as btree's record,
# and inserts into the middle of posting lists.  A standby that checks every record
# must get the primary's pages, and so must recovery after a crash.
use strict;
use warnings;

use Killidx::Test;
use Killidx::Wal;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = start_wal_node('primary',
	conf => "wal_consistency_checking = 'generic, btree'\nwal_keep_size = 1GB");
my $standby = start_standby($primary, 'standby');
my $db = session($primary);

my $SCAN = using('index') . 'SELECT count(v) FROM t WHERE k IS NOT NULL;';
my $SLOT = '(ctid::text::point)[1]::integer';

sub create_table
{
	my ($type, $key, $rows) = @_;

	return sql(
		$db, qq{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (k $type, v integer);
		INSERT INTO t SELECT $key FROM generate_series(1, $rows) n;
		CREATE INDEX i ON t USING killidx (k)});
}

sub delete_rows { my ($condition) = @_; return using('seq') . "DELETE FROM t WHERE $condition;"; }

# Runs statements, and returns the kinds of record that changed the index.
sub records_of
{
	my ($statements) = @_;
	my $start = sql($db, 'SELECT pg_current_wal_insert_lsn()');

	sql($db, $statements);
	catch_up($db);
	return sql(
		$db, qq{
		SELECT string_agg(DISTINCT record_type, ' ')
		FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
		WHERE resource_manager <> 'XLOG' AND block_ref ~ ('/' || pg_relation_filenode('i') || ' ')});
}

sub is_replayed
{
	my ($name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	catch_up($db, $standby);
	is_deeply(pages_of($standby, 'i'), pages_of($db, 'i'), "$name: same pages");
	verifies($standby, 'i', "$name: verifies");
	return;
}

# The server takes out one or two items in another way than three or more.
for my $type (qw(integer text))
{
	for my $share (300, 5)
	{
		my $name = "$type, one in $share";
		my $some = "abs(hashtext(k::text)) % $share";

		create_table($type, 'hashint4(n)', 1500);
		is(records_of(delete_rows("$some = 0") . 'VACUUM (INDEX_CLEANUP on) t'),
			'DELETE', "$name: VACUUM needs only btree's record");
		sql($db, delete_rows("$some = 1") . "SET killidx.reclaim = off; $SCAN RESET ALL");
		is(records_of('VACUUM (INDEX_CLEANUP on) t'),
			'DELETE Generic', "$name: marks come off first");
		is_replayed($name);
	}
}

# A scan removes the entries of one deleter, and retires those of a later one.
create_table('integer', 'n', 300);
sql($db, delete_rows('k <= 50'));
my $old = session($primary);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, delete_rows('k BETWEEN 51 AND 60'));
is(records_of($SCAN x 2), 'DELETE Generic', "a scan removes with btree's record");
is(stat_of($db, 'i', 'entries < 282, retired_entries'), 't|10', 'and leaves the other marks');
is_replayed('a scan');
sql($old, 'COMMIT');

# btree's replay would leave the counts wrong for posting lists, and in format 1.
for my $case (
	[ 'whole lists', 2, '(n + 4) / 5', 'k <= 20', 200 ],
	[ 'one TID of a list', 2, '(n + 4) / 5', "ctid = '(0,1)'", 299 ],
	[ 'format 1', 1, 'n', 'k <= 100', 200 ])
{
	my ($name, $format, $key, $condition, $remaining) = @$case;

	sql($db, "SET killidx.test_format = $format");
	for my $remover (q{SELECT killidx_clean('t')}, 'VACUUM (INDEX_CLEANUP on) t')
	{
		create_table('integer', $key, 300);
		is(records_of(delete_rows($condition) . $remover),
			'Generic', "$name: $remover needs a generic record");
		is(stat_of($db, 'i', 'entries'), $remaining, 'which removes the entries');
		is_replayed($name);
	}
	sql($db, 'RESET ALL');
}

# A crash comes between the two records of a removal.
create_table('integer', 'n', 300);
sql($db, delete_rows('k <= 50') . "SET killidx.reclaim = off; $SCAN RESET ALL");
is(stat_of($db, 'i', 'entries, dead_entries'), '300|50', 'entries are dead');
like(
	(
		$db->attempt(
			"SET killidx.stop_action = error; SET killidx.stop_at = 'change-before-deletion'; $SCAN")
	)[1],
	qr/injected failure/,
	'their removal is interrupted');
is_replayed('half a removal');
$primary->stop('immediate');
$primary->start;
$db = session($primary);
is(stat_of($db, 'i', 'entries, dead_entries'), '300|0', 'it leaves them unmarked');
sql($db, $SCAN x 2);
cmp_ok(stat_of($db, 'i', 'entries'), '<', 282, 'and a later scan removes them');

# New TIDs land among old ones, some of them marked, for keys of each alignment.
for my $case ([ 2, 1 ], [ 2, 10 ], [ 2, 20 ], [ 2, 100 ], [ 1, 1 ])
{
	my ($format, $width) = @$case;
	my $name = "format $format, lists of width $width";
	my $key = "lpad((abs(hashint4(n)) % 3)::text, $width)";
	my $items = q{
		SELECT count(DISTINCT (block, item)) FROM
		generate_series(1, pg_relation_size('i') / 8192 - 1) block, killidx_page_items('i', block)};

	sql($db, "SET killidx.test_format = $format");
	create_table('text', $key, 1500);
	sql($db,
			delete_rows("$SLOT % 50 IN (0, 1, 2, 9)")
		  . 'VACUUM (INDEX_CLEANUP on) t;'
		  . delete_rows("$SLOT % 5 = 3")
		  . "SET killidx.reclaim = off; $SCAN");
	my $before = sql($db, $items);
	sql($db, "INSERT INTO t SELECT $key FROM generate_series(1, 18) n");
	cmp_ok(sql($db, $items) - $before, '>', 18, "$name: lists were cut") if $width < 100;
	is_replayed("$name, a few");
	sql($db, "RESET ALL; INSERT INTO t SELECT $key FROM generate_series(19, 300) n");
	is_replayed("$name, many");
	index_agrees($db, "SELECT k, ctid FROM t WHERE k >= '' ORDER BY 1, 2",
		"$name: agrees with the table", qw(index bitmap));
}

# In this epoch, the replay of btree's record would clear a bit of the horizon.
$standby->stop;
$primary->stop;
system_or_bail('pg_resetwal', '-e', 64, $primary->data_dir);
$primary->start;
$db = session($primary);
create_table('integer', 'n', 300);
sql($db,
		delete_rows('k <= 5')
	  . 'VACUUM (INDEX_CLEANUP off) t;'
	  . delete_rows('k BETWEEN 6 AND 10'));
$old = session($primary);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

# With fewer deleted rows, the scan's samples could miss them all.
sql($db, delete_rows('k > 290') . using('index') . 'SELECT count(v) FROM t WHERE k > 290');
is(records_of('VACUUM (INDEX_CLEANUP on) t'), 'Generic', 'a late horizon needs a generic record');
is(stat_of($db, 'i', 'entries, retired_entries'), '290|10', 'which does the work');
sql($old, 'COMMIT');

# Here it is the removal's own new marks that set the bit.
create_table('integer', 'n', 300);
sql($db, delete_rows('k <= 50'));
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
is(records_of(delete_rows('k > 290') . q{SELECT killidx_clean('t')}),
	'Generic', 'so does a removal that makes such a horizon');
is(stat_of($db, 'i', 'entries, retired_entries'), '250|10', 'and it too does the work');

# Two line pointers to one item would make the server's routine for deletions panic.
create_table('text', q{repeat('a', 35) || 100 + n}, 50);
sql($db, delete_rows("$SLOT = 1"));
my $path = $primary->data_dir . '/' . sql($db, q{SELECT pg_relation_filepath('i')});
my $first_entry = sql($db, 'SHOW block_size') + 28;
$primary->stop;
open my $file, '+<:raw', $path or die "cannot open $path: $!";
seek $file, $first_entry, 0 or die "cannot seek in $path: $!";
read $file, my $pointer, 4 or die "cannot read $path: $!";
seek $file, $first_entry + 4, 0 or die "cannot seek in $path: $!";
print {$file} $pointer;
close $file or die "cannot write $path: $!";
$primary->append_conf('postgresql.conf', "ignore_checksum_failure = on\nclient_min_messages = error");
$primary->start;
$primary->psql('postgres', 'VACUUM (INDEX_CLEANUP on) t', stderr => \my $errors);
like($errors, qr/\A\z|ERROR: .* is damaged/, 'VACUUM survives overlapping items');

done_testing();
