# A backend that holds a page waits only for one that a locked page names.
use strict;
use warnings;

use File::Copy qw(copy);
use Killidx::Churn;
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $db = session($node);

# The free space map is only a hint, and after a crash it may name pages in use.
create_wide_table($db);
sql($db, add_rows(1, 100) . 'DELETE FROM t; VACUUM t');
cmp_ok(stat_of($db, 'i', 'free_pages'), '>', 4, 'pages are free');

my $map = $node->data_dir . '/' . sql($db, "SELECT pg_relation_filepath('i')") . '_fsm';
my $old_map = $node->basedir . '/old_map';
sql($db, 'CHECKPOINT');
copy($map, $old_map) or die "cannot copy $map: $!\n";

sql($db, add_rows(10, 1000, 10));
is(stat_of($db, 'i', 'free_pages'), 0, 'all are used again');
$node->stop;
copy($old_map, $map) or die "cannot copy $old_map: $!\n";
$node->start;

# Now the map names every leaf.  The first split passes over the two that it has
# locked itself, for which it would wait for ever.
$db = session($node);
sql($db, 'CREATE EXTENSION pg_freespacemap');
cmp_ok(sql($db, "SELECT count(*) FROM pg_freespace('i') WHERE avail > 0"),
	'>', 4, 'the map says that they are free');
sql($db, add_rows(1, 1000));
is_sound($db, 'after splits');

# The versions of one unique key fill many leaves.  An insert holds the first while it
# descends past their summaries, and again to its own leaf.  A server with assertions
# checks that those descents would not wait.
my $old = session($node);
create_wide_table($db);
sql(
	$db, q{
	SET client_min_messages = error; DROP INDEX i;
	CREATE UNIQUE INDEX i ON t USING killidx (k) INCLUDE (v);} . add_rows(1, 1));
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, using('index') . 'UPDATE t SET v = v + 1 WHERE k = wide(1);' x 150);
cmp_ok(sql($db, "SELECT count(*) FROM killidx_page_items('i', 1) WHERE summarised"),
	'>', 3, 'the old versions are summarised');
like(($db->attempt(add_rows(1, 1)))[1], qr/duplicate key/, 'the key is still defended');
verifies($db, 'i', 'the index verifies');

done_testing();
