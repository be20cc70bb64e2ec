# The cleaner under unkind settings, with little memory, and beside a pinned page.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_vacuuming_node('limits', "killidx.cleaner_memory = 1MB\n");
my $db = session($node);

# These settings reach only the processes that start from now on.
my $has_timeout = sql($db, "SELECT current_setting('transaction_timeout', true) IS NOT NULL");
make_table($db, 'hampered', 50000);
wait_for_rest($db);
sql($db, "ALTER DATABASE postgres SET $_")
  for 'role = pg_monitor', 'statement_timeout = 1', 'idle_session_timeout = 1',
  'idle_in_transaction_session_timeout = 1', 'default_transaction_read_only = on',
  'default_transaction_isolation = serializable',
  $has_timeout eq 't' ? 'transaction_timeout = 1' : ();
sql($db, 'DELETE FROM hampered WHERE id % 3 = 0');
wait_for_vacuums($db, 'hampered', 1);
wait_for_rest($db);
sql($db, 'ALTER DATABASE postgres RESET ALL');
is(sql($db, activity_of('hampered', 'min(passes) > 0')), 't', 'session settings spare a pass');
is(dead_line_pointers($db, 'hampered'), 0, 'and a VACUUM');
is(complaints($node), '', 'and the log is quiet');
set_setting($node, 'killidx.cleaner_vacuum', 'off');

# The worker for the second table would have seen any work for the first.
make_table($db, $_, 2000) for qw(untracked tracked);
sql($db, using('seq') . q{
	SET killidx.track_deletes = off;
	DELETE FROM untracked WHERE id % 2 = 0;
	RESET killidx.track_deletes;
	DELETE FROM tracked WHERE id % 2 = 0});
gets_clean($db, 'tracked', 'deletes are tracked by default');
wait_for_rest($db);
is(sql($db, leftovers('untracked')), 3000, 'and not with killidx.track_deletes off');

# The cursor's snapshot is newer than the delete, so only its pin is in the way.
my $reader = session($node);
make_table($db, 'pinned', 100);
set_setting($node, 'killidx.cleaner', 'off');
sql($db, 'DELETE FROM pinned WHERE id > 50');
sql($reader, 'BEGIN; DECLARE held CURSOR FOR TABLE pinned; FETCH held');
set_setting($node, 'killidx.cleaner', 'on');
gets_clean($db, 'pinned', 'entries go though their heap page is pinned');
wait_for_rest($db);
is(sql($db, activity_of('pinned', 'max(passes)')), 1, 'and the page gets no further pass');
sql($reader, 'COMMIT');

# Without preloading, nothing else touches the next table.
$_->quit for $db, $reader;
$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
$db = session($node);
is(($db->attempt("LOAD 'killidx'"))[1], '', 'killidx.cleaner_memory may stay set');

# The keys are unrelated to the heap's order.  What is gone on all its pages takes
# more than the least memory that the server allows.
my $memory = sql($db, "SELECT min_val FROM pg_settings WHERE name = 'maintenance_work_mem'");
my $pages = 20 * $memory;
sql($db, qq{
	CREATE UNLOGGED TABLE scattered (id int, padding char(160)) WITH (fillfactor = 10);
	INSERT INTO scattered SELECT n, '' FROM generate_series(1, 4 * $pages) n;
	CREATE INDEX ON scattered USING killidx (hashint4(id));
	CREATE INDEX ON scattered USING killidx (hashint4(-id));
	SET maintenance_work_mem = $memory});

# Returns the entries that a sweep removed, and its reads for each heap page.
sub sweep
{
	my $before = blocks_read($db, 'scattered');
	my $removed = sql($db, "SELECT entries_removed FROM killidx_clean('scattered')");

	return ($removed, (blocks_read($db, 'scattered') - $before) / $pages);
}

my ($removed, $reads) = sweep();
cmp_ok($reads, '<', 1.1, 'a sweep reads each clean heap page once');

# For each index, a page is read to find its dead row and again to confirm it.
# Recording its free space takes one more buffer, and at times a few.
sql($db, 'DELETE FROM scattered WHERE id % 4 = 0');
($removed, $reads) = sweep();
is($removed, 2 * $pages, 'a sweep that is short of memory finds every entry');
cmp_ok($reads, '<', 6, 'without reading a heap page for each live one');

done_testing();
