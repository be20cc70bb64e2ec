# The cleaner matches autovacuum where the server makes allowances for that alone.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Module qw(build_module);
use Killidx::Test;
use Test::More;

my $node = start_vacuuming_node('like_autovacuum', '');
my $module = build_module($node, 'other_heap');
my $db = session($node);
my $flush = 'SELECT pg_stat_force_next_flush()';

# One test: the condition comes to hold.
sub eventually
{
	my ($condition, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(eval { wait_until($db, "SELECT $condition"); '' } // $@, '', $name);
}

sub make_wide_table
{
	my ($table, $options) = @_;

	return sql($db, qq{
		CREATE TABLE $table (id int, body char(100)) WITH ($options);
		INSERT INTO $table SELECT generate_series(1, 20000), '';
		CREATE INDEX ON $table USING killidx (id) WHERE id < 100;
		$flush;
		VACUUM ANALYZE $table});
}

# This table's job outlasts its index and its heap.
make_wide_table('converted', 'fillfactor = 100');
sql($db, qq{
	CREATE FUNCTION other_heap_handler(internal) RETURNS table_am_handler
		LANGUAGE c AS '$module';
	CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER other_heap_handler;
	BEGIN;
	DELETE FROM converted WHERE id % 1000 = 0;
	DROP INDEX converted_id_idx;
	ALTER TABLE converted SET ACCESS METHOD other_heap;
	$flush;
	COMMIT});
my $reads = "SELECT pg_stat_get_blocks_fetched('converted'::regclass)";
my $before = sql($db, $reads);
wait_for_rest($db);
is(sql($db, $reads), $before, 'the pages of another access method are not read');

# Every VACUUM of the first table is aggressive, and so reads all its pages.
for my $case ([ aggressive => 0 ], [ ordinary => 1000000 ])
{
	my ($table, $age) = @{$case};

	make_wide_table($table, "fillfactor = 10, autovacuum_freeze_table_age = $age");
}
sql($db, 'DELETE FROM aggressive WHERE id <= 55; DELETE FROM ordinary WHERE id <= 55');

make_wide_table('reloaded', 'fillfactor = 100');
sql($db, "$flush; DELETE FROM reloaded WHERE id > 500; $flush");
wait_for_vacuums($db, 'reloaded', 1);
sql($db, "INSERT INTO reloaded SELECT generate_series(501, 20000), ''");
my ($rows) = sql($db, 'EXPLAIN TABLE reloaded') =~ /rows=(\d+)/;
cmp_ok(abs($rows - 20000), '<', 5000, 'a table that is truncated and refilled keeps its density');

sql($db, qq{
	CREATE UNLOGGED TABLE undone (id int, padding char(300)) WITH (fillfactor = 30,
		autovacuum_vacuum_cost_delay = 4, autovacuum_vacuum_cost_limit = 1);
	INSERT INTO undone SELECT generate_series(1, 2000), '';
	CREATE INDEX ON undone USING killidx (id);
	DELETE FROM undone WHERE id <= 1000;
	$flush});
wait_until($db, 'SELECT count(*) = 1 ' . vacuum_of('undone'));
sql($db, "BEGIN; INSERT INTO undone SELECT generate_series(1, 40), ''; ROLLBACK; $flush");
wait_for_vacuums($db, 'undone', 1);
is(sql($db, "SELECT pg_stat_get_live_tuples('undone'::regclass)"),
	1000, 'rows that are rolled back during a VACUUM do not count as live');

wait_for_vacuums($db, 'ordinary', 1);
wait_for_rest($db);
is(sql($db, 'SELECT ' . vacuums_of('aggressive')), 0, 'an aggressive VACUUM must pay for all that it reads');

# These tables are as the cleaner leaves them, but have no job, as after an eviction.
make_wide_table('forgotten', 'fillfactor = 100');
my $toast = sql($db, q{
	CREATE TABLE payloads (id int, body text);
	ALTER TABLE payloads ALTER body SET STORAGE external;
	CREATE INDEX ON payloads USING killidx (id);
	INSERT INTO payloads SELECT n, repeat('x', 6000) FROM generate_series(1, 300) n;
	SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'payloads'});
sql($db, qq{
	SET killidx.track_deletes = off;
	DELETE FROM forgotten WHERE id > 100;
	DELETE FROM payloads;
	RESET killidx.track_deletes;
	$flush;
	VACUUM (TRUNCATE off) forgotten, payloads;
	DELETE FROM forgotten WHERE id = 1});
eventually("pg_relation_size('forgotten') <= 2 * 8192", 'a truncation that is owed outlasts its job');
is(complaints($node), '', 'the log is quiet');

$db->quit;
$node->restart;
$db = session($node);
eventually("pg_relation_size('$toast') = 0", 'that of a TOAST table outlasts a restart');

# The first VACUUM truncates, and the second has to put that off.
make_wide_table('paused', 'fillfactor = 100');
for my $round (1, 2)
{
	sql($db, "DELETE FROM paused WHERE id > @{[ (0, 15000, 100)[$round] ]}; $flush");
	wait_for_vacuums($db, 'paused', $round);
}
set_setting($node, 'killidx.cleaner_vacuum', 'off');
set_setting($node, 'autovacuum_naptime', '3s');
sql($db, 'DELETE FROM paused WHERE id = 1');
wait_for_rest($db);
set_setting($node, 'killidx.cleaner_vacuum', 'on');
eventually("pg_relation_size('paused') <= 2 * 8192", 'and one outlasts a time without VACUUM');
set_setting($node, 'autovacuum_naptime', '1d');

# VACUUM evaluates a BRIN index's expression, which may catch a cancellation.
sql($db, q{
	CREATE TABLE patience AS SELECT 0 AS seconds;
	CREATE FUNCTION stubborn(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_sleep(seconds) FROM public.patience;
		RETURN n;
	EXCEPTION WHEN query_canceled THEN
		RETURN n;
	END $$;
	CREATE TABLE ranges (id int);
	CREATE INDEX ON ranges USING killidx (id);
	CREATE INDEX ON ranges USING brin (stubborn(id)) WITH (pages_per_range = 1);
	INSERT INTO ranges SELECT generate_series(1, 3000);
	UPDATE patience SET seconds = 1000;
	DELETE FROM ranges WHERE id % 2 = 0});
wait_until($db, 'SELECT count(*) = 1 ' . vacuum_of('ranges') . " AND wait_event = 'PgSleep'");
is(($db->attempt('SELECT pg_terminate_backend(pid, 20000) ' . vacuum_of('ranges')))[0],
	't', 'no function keeps a worker from being terminated');
$db->quit;
$node->stop('immediate');

done_testing();
