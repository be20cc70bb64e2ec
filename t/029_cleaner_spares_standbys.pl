# The cleaner cancels no query on a standby for rows that are too few to bring
# autovacuum.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $primary = start_vacuuming_node('primary', <<~'CONF');
	hot_standby_feedback = on
	max_standby_streaming_delay = 0
	wal_receiver_status_interval = 1s
	CONF
my $db = session($primary);

make_table($db, $_, 20000) for qw(few more many later beside);
sql($db, 'VACUUM ANALYZE');
my $standby = start_standby($primary, 'standby');

# The cursors' snapshots are newer than the deletes, so only their pins are in the way.
set_setting($primary, 'killidx.cleaner', 'off');
sql($db, using('seq') . q{
	DELETE FROM few WHERE id BETWEEN 11 AND 20;
	DELETE FROM more WHERE id % 10 = 0;
	DELETE FROM many WHERE id % 2 = 0});
catch_up($primary, $standby);
my $reader = session($standby);
sql($reader, q{
	BEGIN;
	DECLARE on_few CURSOR FOR SELECT id FROM few; FETCH on_few;
	DECLARE on_more CURSOR FOR SELECT id FROM more; FETCH on_more});
set_setting($primary, 'killidx.cleaner', 'on');

wait_for_vacuums($db, 'many', 1);
pass('a table that autovacuum would come for is still vacuumed');
wait_until($db, activity_of('few', 'sum(entries_removed) = 25'));
wait_until($db, activity_of('more', 'sum(entries_removed) = 6000'));
pass('and the others lose their dead entries');
wait_for_rest($db);
catch_up($primary, $standby);
is_deeply([ $reader->attempt('FETCH on_few; FETCH on_more') ], [ "2\n2", '' ], 'the cursors go on');
is(sql($db, 'SELECT ' . vacuums_of('more')), 0, 'since no VACUUM has run');
sql($reader, 'COMMIT');

# Without feedback, the primary knows nothing of this snapshot.
set_setting($standby, 'hot_standby_feedback', 'off');
wait_until($db, 'SELECT backend_xmin IS NULL FROM pg_stat_replication');
sql($reader, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, using('seq') . 'DELETE FROM later WHERE id <= 10');
wait_until($db, activity_of('later', 'sum(entries_marked) = 25'));
wait_for_rest($db);
catch_up($primary, $standby);
is(answer($reader, 'index', 'SELECT count(score) FROM later WHERE id <= 20'),
	20, 'without feedback, entries are only marked, and an older snapshot goes on');

# Nor does another standby's feedback speak for it.
sql($reader, 'COMMIT');
sql($db, "SELECT pg_create_physical_replication_slot('careful')");
my $careful = start_standby($primary, 'careful', conf => "primary_slot_name = careful\n");
wait_until($db, 'SELECT xmin IS NOT NULL FROM pg_replication_slots');
catch_up($primary, $standby);
sql($reader, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, using('seq') . 'DELETE FROM beside WHERE id <= 10');
wait_until($db, activity_of('beside', 'sum(entries_marked) = 25'));
wait_for_rest($db);
is(sql($db, activity_of('beside', 'sum(entries_removed)')),
	0, 'so they are beside a standby that has feedback and a slot');

done_testing();
