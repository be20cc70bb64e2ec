# The cleaner's VACUUM leaves a table's estimates and size no worse than
# autovacuum alone would.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_vacuuming_node('no_harm', '');
my $db = session($node);

sub toast_of
{
	my ($table) = @_;
	return sql($db, "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = '$table'");
}

sub make_wide_table
{
	my ($table, $options) = @_;

	return sql($db, qq{
		CREATE TABLE $table (id int, body char(100)) WITH ($options);
		INSERT INTO $table SELECT generate_series(1, 20000), '';
		CREATE INDEX ON $table USING killidx (id);
		SELECT pg_stat_force_next_flush();
		VACUUM ANALYZE $table});
}

make_wide_table($_, 'fillfactor = 100') for qw(staying purged dented analysed);
make_wide_table('kept', 'vacuum_truncate = off');
my $full = pages_of($db, 'purged');
sql($db, q{
	CREATE TABLE payloads (id serial, body text);
	ALTER TABLE payloads ALTER body SET STORAGE external;
	CREATE INDEX ON payloads USING killidx (id);
	DELETE FROM purged WHERE id > 10000;
	DELETE FROM analysed WHERE id > 1000;
	ANALYZE analysed;
	DELETE FROM kept WHERE id > 100;
	DELETE FROM dented WHERE id > 18000});
my $toast = toast_of('payloads');

# Jobs pass through both tables.  Each VACUUM of the first finds only empty pages.
my $round_pages;
for my $round (1 .. 4)
{
	sql($db, q{
		INSERT INTO staying SELECT generate_series(30001, 40000), '';
		DELETE FROM staying WHERE id > 30000;
		INSERT INTO payloads (body) SELECT repeat('x', 6000) FROM generate_series(1, 500);
		SELECT pg_stat_force_next_flush()});
	$round_pages //= pages_of($db, $toast);
	cmp_ok(pages_of($db, $toast), '<=', $round_pages + 5, "TOAST pages are used again in round $round");
	sql($db, 'DELETE FROM payloads');
	wait_for_vacuums($db, 'staying', $round);
	wait_until($db, "SELECT pg_stat_get_vacuum_count('$toast'::regclass) >= $round");
}
is( sql($db, q{
		SELECT reltuples, pg_stat_get_live_tuples(oid) FROM pg_class WHERE relname = 'staying'}),
	'20000|20000', 'the row estimates stay as ANALYZE left them');
cmp_ok(pages_of($db, 'staying'), '>', 1.4 * $full, 'a queue is not truncated at each visit');

wait_for_vacuums($db, $_, 1) for qw(purged kept dented analysed);
cmp_ok(pages_of($db, 'purged'), '<', 0.51 * $full, 'a purged table shrinks');
like(sql($db, 'EXPLAIN TABLE analysed'), qr/rows=1000 /, 'with the right estimate');
is(pages_of($db, 'kept'), $full, 'unless vacuum_truncate is off');
is(pages_of($db, 'dented'), $full, 'or autovacuum would not have come');

# The rows of several runs add up, as they would for autovacuum.
sql($db, 'DELETE FROM dented WHERE id > 15000; DELETE FROM purged WHERE id > 100');
wait_for_vacuums($db, $_, 2) for qw(purged dented);
cmp_ok(pages_of($db, 'dented'), '<', 0.76 * $full, 'until it would');
cmp_ok(pages_of($db, 'purged'), '>', 0.49 * $full, 'a table is truncated once in autovacuum_naptime');

$db->quit;
$node->restart;
$db = session($node);
wait_until($db, "SELECT pg_relation_size('purged') <= 2 * 8192");
pass('a truncation that is owed outlasts a restart');

sql($db, "INSERT INTO purged SELECT generate_series(101, 20000), ''; DELETE FROM purged WHERE id > 100");
wait_for_vacuums($db, 'purged', 2);
cmp_ok(pages_of($db, 'purged'), '>=', $full, 'the next one is put off again');
set_setting($node, 'autovacuum_naptime', '1s');
sql($db, 'DELETE FROM purged WHERE id = 100');
wait_until($db, "SELECT pg_relation_size('purged') <= 2 * 8192");
wait_until($db, "SELECT reltuples = 99 FROM pg_class WHERE relname = 'purged'");
pass('after that time it shrinks, and ANALYZE comes as usual');

is(complaints($node), '', 'the log is quiet');

done_testing();
