# The cleaner starts VACUUM when that pays, and only where it is allowed to.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_vacuuming_node('vacuums', '');
my $db = session($node);

# Each of these tables is left alone, but for the last.  The large one has a row
# on each page, and so over 64 pages for each row that is deleted.
make_table($db, $_, 5000) for qw(disabled no_cleanup by_hand trickle);
sql($db, q{
	ALTER TABLE disabled SET (autovacuum_enabled = off);
	ALTER TABLE no_cleanup SET (vacuum_index_cleanup = off);
	CREATE TABLE btree_only AS SELECT generate_series(1, 5000) AS id;
	CREATE INDEX ON btree_only (id);
	CREATE UNLOGGED TABLE large (id int, padding text) WITH (fillfactor = 10);
	INSERT INTO large SELECT n, repeat('x', 500) FROM generate_series(1, 4000) n;
	CREATE INDEX ON large USING killidx (id);
	DELETE FROM disabled;
	DELETE FROM no_cleanup;
	DELETE FROM btree_only;
	DELETE FROM large WHERE id <= 55;
	DELETE FROM trickle WHERE id <= 55});

# These statements pass many rows to the executor, and leave none dead.
make_table($db, 'unchanged', 5000);
sql($db, $_) for (q{
	MERGE INTO unchanged USING generate_series(1, 5000) n ON id = n
	WHEN MATCHED AND n < 0 THEN DELETE}) x 8;
make_table($db, 'grown', 10);
sql($db, q{
	BEGIN; INSERT INTO grown SELECT n, n FROM generate_series(11, 5000) n;
	SAVEPOINT s; INSERT INTO grown VALUES (0, 0); DELETE FROM grown; ROLLBACK TO s; COMMIT});

# A queue whose jobs take 14 pages a round, and which is never quiet.
sql($db, q{
	CREATE TABLE queue (id serial PRIMARY KEY);
	CREATE INDEX ON queue USING killidx (id);
	CREATE TABLE unaided (LIKE queue INCLUDING ALL) WITH (autovacuum_enabled = off)});
for my $round (1 .. 3)
{
	sql($db, "INSERT INTO $_ SELECT FROM generate_series(1, 3000); DELETE FROM $_")
	  for qw(queue unaided);
	wait_for_vacuums($db, 'queue', $round);
}
is(pages_of($db, 'queue'), 14, 'a queue uses its pages again, and is not truncated');
is(sql($db, 'SELECT ' . vacuums_of('queue')), 3, 'it gets one VACUUM a round');
cmp_ok(pages_of($db, 'unaided'), '>', 28, 'which takes VACUUM');

sql($db, q{
	CREATE TABLE updated (id int PRIMARY KEY, score int);
	INSERT INTO updated SELECT n, n FROM generate_series(1, 30000) n;
	CREATE INDEX ON updated USING killidx (score);
	UPDATE updated SET score = -score WHERE id % 10 = 0});
wait_for_vacuums($db, 'updated', 1);
is(dead_line_pointers($db, 'updated'), 0, 'line pointers are freed beside a btree');
sql($db, 'INSERT INTO updated SELECT n, n FROM generate_series(30001, 33000) n');
index_agrees($db, "SELECT $_ FROM updated WHERE $_ < 40000 ORDER BY 1",
	"and the index on $_ is right once they are used again")
  for qw(id score);
sql($db, 'RESET ALL');

wait_for_vacuums($db, 'trickle', 1);
is(dead_line_pointers($db, 'trickle'), 0, 'a few rows are vacuumed once the table is quiet');

# With too few rows for a busy table, the cleaner waits, and we vacuum first.
sql($db, q{
	DELETE FROM by_hand WHERE id <= 500;
	SELECT pg_stat_force_next_flush();
	VACUUM by_hand});

# The marker is vacuumed only after seconds of quiet, so "held" has had its chance.
my $old = session($node);
make_table($db, $_, 5000) for qw(held marker);
sql($db, 'DELETE FROM marker WHERE id <= 55');
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, 'DELETE FROM held');
wait_for_vacuums($db, 'marker', 1);
is(sql($db, 'SELECT ' . vacuums_of('held')), 0, 'no VACUUM runs in vain under an old snapshot');
sql($old, 'COMMIT');
wait_for_rest($db);
is(dead_line_pointers($db, 'held'), 0, 'and one runs when it has ended');

is( sql($db, q{
		SELECT string_agg(relname || ' ' || vacuum_count, ', ' ORDER BY relname)
		FROM pg_stat_user_tables
		WHERE relname IN ('btree_only', 'by_hand', 'disabled', 'grown', 'large',
			'no_cleanup', 'unchanged')}),
	'btree_only 0, by_hand 1, disabled 0, grown 0, large 0, no_cleanup 0, unchanged 0',
	'no table is vacuumed needlessly or against its options');
is(sql($db, activity_of('unchanged', 'sum(passes)')), 0, 'and rows that stay cause no pass');

for my $setting (qw(killidx.cleaner_vacuum autovacuum))
{
	my $before = sql($db, 'SELECT ' . vacuums_of('queue'));

	set_setting($node, $setting, 'off');
	sql($db, 'INSERT INTO queue SELECT FROM generate_series(1, 3000); DELETE FROM queue');
	wait_until($db, "SELECT entries = 0 FROM killidx_stats('queue_id_idx')");
	wait_for_rest($db);
	is(sql($db, 'SELECT ' . vacuums_of('queue')), $before, "$setting turns it off");

	# Switching autovacuum on would start a worker of its own.
	last if $setting eq 'autovacuum';
	set_setting($node, $setting, 'on');
	sql($db, 'INSERT INTO queue DEFAULT VALUES; DELETE FROM queue');
	wait_for_vacuums($db, 'queue', $before + 1);
}

is(complaints($node), '', 'the log is quiet');

done_testing();
