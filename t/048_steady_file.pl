# Under steady churn the file stops growing, whatever VACUUM is doing, and VACUUM
# still finds the entries that move to blocks behind it.
use strict;
use warnings;

use Killidx::Churn;
use Killidx::Test;
use Test::More;

my $node = start_node('node', conf => 'shared_buffers = 128MB');
my $db = session($node);
my $vacuum = session($node);

my $VACUUM = 'VACUUM (INDEX_CLEANUP on) t';

sub file_pages { return sql($db, "SELECT pg_relation_size('i') / 8192"); }

sub delete_rows
{
	my ($condition) = @_;
	return sql($db, using('seq') . "DELETE FROM t WHERE $condition");
}

# Stops VACUUM with two blocks to go, and with something to remove from the last leaf.
sub stall_vacuum
{
	my ($last_key) = @_;

	delete_rows("k = wide($last_key)");
	pause_at($vacuum, 'vacuum-before-block', file_pages() - 3, $VACUUM);
	return;
}

sub vacuum_missed_nothing
{
	my ($name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	resume($vacuum);
	return is(
		stat_of($db, 'i', 'entries'),
		answer($db, 'seq', 'SELECT count(*) FROM t'),
		"$name: VACUUM missed no entry");
}

# A batch of ascending keys arrives during each VACUUM, and is deleted afterwards.
create_wide_table($db);
sql($db, add_rows(1, 1000));
my @sizes;
for my $round (1 .. 5)
{
	stall_vacuum(1000 - $round);
	sql($db, add_rows(1000 * $round + 1, 1000 * $round + 500));
	vacuum_missed_nothing("round $round");
	delete_rows('k > wide(1000)');
	sql($db, $VACUUM);
	push @sizes, file_pages();
}
cmp_ok($sizes[-1], '<=', $sizes[0] + 1, "batches leave the file at @sizes pages");

# A queue moves on, by many times its length, during one VACUUM.
create_wide_table($db);
sql($db, add_rows(1, 400));
stall_vacuum(399);
@sizes = ();
for my $round (1 .. 10)
{
	sql($db, add_rows(400 * $round + 1, 400 * $round + 400));
	delete_rows('k <= wide(' . 400 * $round . ') AND k::integer % 400 <> 7');
	sql($db, scan_all(2));
	push @sizes, file_pages();
}
cmp_ok($sizes[-1], '<=', $sizes[1] + 4, "a queue leaves the file at @sizes pages");
vacuum_missed_nothing('a queue');
is_sound($db, 'a queue');

# More blocks behind VACUUM are filled than it can keep a list of.  The last
# splits move entries that it must remove.
create_wide_table($db, width => 2000);
sql($db, add_rows(1, 7500) . add_rows(10_002, 10_200, 2));
delete_rows('k <= wide(7500)');
sql($db, $VACUUM);
delete_rows('k > wide(10000) AND k::integer % 4 = 0');
my $size = file_pages();
pause_at($vacuum, 'vacuum-before-block', $size - 30, $VACUUM);
sql($db,
		'SET killidx.kill_tuples = off; SET killidx.retire = off;'
	  . add_rows(20_001, 25_500)
	  . add_rows(10_001, 10_199, 2));
cmp_ok(stat_of($db, 'i', 'leaf_pages'), '>', 1700, 'many pages are in use again');
is(file_pages(), $size, 'and the file has not grown');
vacuum_missed_nothing('a long stall');

done_testing();
