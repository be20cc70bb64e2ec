# The cleaner finds dead entries however they came about, works in proportion to
# the churn, and does nothing when there is nothing to do.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_cleaning_node('finds', "wal_level = logical\n");
my $db = session($node);

my $some = 'id BETWEEN 1000 AND 1999';
my $more = 'SELECT n, n FROM generate_series(5001, 6000) n';
my %ways = (
	by_index => using('index') . "DELETE FROM T WHERE $some",
	by_bitmap => using('bitmap') . "UPDATE T SET score = 1 WHERE $some",
	by_scan => using('seq') . "DELETE FROM T WHERE $some",
	by_btree => 'ALTER TABLE T ADD PRIMARY KEY (score, id);'
	  . using('index') . 'DELETE FROM T WHERE score < 0',
	by_cascade => qq{
		CREATE TABLE parents AS SELECT id FROM T;
		ALTER TABLE parents ADD PRIMARY KEY (id);
		ALTER TABLE T ADD FOREIGN KEY (id) REFERENCES parents ON DELETE CASCADE;
		DELETE FROM parents WHERE id <= 100},
	by_cte => "WITH gone AS (DELETE FROM T WHERE $some RETURNING id) TABLE gone LIMIT 1",
	by_merge => q{
		MERGE INTO T USING generate_series(4000, 6000) n ON id = n
		WHEN MATCHED AND n < 4500 THEN DELETE
		WHEN MATCHED THEN UPDATE SET score = 0
		WHEN NOT MATCHED THEN INSERT VALUES (n, n)},
	by_upsert => q{
		ALTER TABLE T ADD PRIMARY KEY (id);
		INSERT INTO T SELECT n, n FROM generate_series(1, 1000) n
		ON CONFLICT (id) DO UPDATE SET score = excluded.score},
	undone_insert => "BEGIN; INSERT INTO T $more; ROLLBACK",
	undone_update => "BEGIN; UPDATE T SET score = 1 WHERE $some; ROLLBACK",
	undone_savepoint =>
	  "BEGIN; SAVEPOINT s; INSERT INTO T $more; ROLLBACK TO s; COMMIT",
	prepared => qq{BEGIN; DELETE FROM T WHERE $some; PREPARE TRANSACTION 'p';
		COMMIT PREPARED 'p'},
	undone_prepared => qq{BEGIN; INSERT INTO T $more; PREPARE TRANSACTION 'p';
		ROLLBACK PREPARED 'p'},
	unlogged_table => "DELETE FROM T WHERE $some");

for my $way (sort keys %ways)
{
	make_table($db, $way, 5000, $way =~ /unlogged/ ? 'UNLOGGED' : '');
	sql($db, $ways{$way} =~ s/\bT\b/$way/gr . '; RESET ALL');
}
for my $way (sort keys %ways)
{
	gets_clean($db, $way, "cleans after $way");
	wait_until($db, activity_of($way, 'bool_and(entries_removed > 0 AND last_pass <= now())'));
}
is(sql($db, activity_of('by_scan', 'sum(entries_marked), sum(entries_removed)')),
	'2500|2500', 'killidx_activity counts each entry once');

# One transaction changes rows in more places than it keeps a list of.
make_table($db, 'everywhere', 80000);
sql($db, q{
	SET enable_hashjoin = off; SET enable_mergejoin = off;
	DELETE FROM everywhere
	USING (SELECT ctid AS tid FROM everywhere ORDER BY score LIMIT 70000) chosen WHERE ctid = tid;
	RESET ALL});
gets_clean($db, 'everywhere', 'cleans after a large scattered delete');

# The heap's line pointers are VACUUM's to free: a btree may still point at them.
sql($db, 'INSERT INTO by_btree SELECT n, 0 FROM generate_series(10001, 15000) n');
index_agrees($db, 'SELECT id FROM by_btree WHERE score < 0 ORDER BY id',
	'new rows do not take the line pointers of cleaned ones', 'index');
sql($db, 'SELECT pg_stat_force_next_flush()');
is( sql($db, "SELECT n_dead_tup FROM pg_stat_user_tables WHERE relname = 'by_scan'"),
	1000, 'autovacuum still learns of the dead rows');
is(dead_line_pointers($db, 'by_scan'), 1000, 'whose line pointers are all left');

# These entries have the keys of the last versions in their HOT chains.  The
# earlier versions are dead and have other keys, though the rows are live.
my $old = session($node);
sql($db, q{
	CREATE TABLE chains (id int, score int) WITH (fillfactor = 40);
	INSERT INTO chains SELECT n, n FROM generate_series(1, 2000) n});
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, q{
	UPDATE chains SET score = -score;
	CREATE INDEX ON chains USING killidx (score) WITH (fillfactor = 10);
	DELETE FROM chains WHERE id % 50 = 0});
sql($old, 'COMMIT');
gets_clean($db, 'chains', 'cleans among broken HOT chains');
is(answer($db, 'index', 'SELECT count(id) FROM chains WHERE score < 0'),
	1960, 'and keeps their live rows');
sql($db, 'RESET ALL');

# A subscriber deletes rows without the executor's plans.
sql($db, 'CREATE DATABASE source');
my $source = session($node, 'source');
make_table($db, 'copied', 5000);
sql($source, q{
	CREATE TABLE copied (id int PRIMARY KEY, score int);
	INSERT INTO copied SELECT n, hashint4(n) / 2 FROM generate_series(1, 5000) n;
	CREATE PUBLICATION everything FOR ALL TABLES;
	SELECT pg_create_logical_replication_slot('feed', 'pgoutput')});
sql($db, qq{
	ALTER TABLE copied ADD PRIMARY KEY (id);
	CREATE SUBSCRIPTION feed CONNECTION \$\$${\ $node->connstr('source') }\$\$
	PUBLICATION everything WITH (create_slot = false, copy_data = false)});
sql($source, "DELETE FROM copied WHERE $some");
wait_until($db, activity_of('copied', 'sum(entries_removed) > 0'));
gets_clean($db, 'copied', 'cleans after logical replication');
sql($db, 'SET client_min_messages = warning; DROP SUBSCRIPTION feed');

# Thin leaves stand in for a large table, which has never been vacuumed.
sql($db, q{
	CREATE TABLE large (id int PRIMARY KEY, other int, score int);
	INSERT INTO large SELECT n, n, hashint4(n) FROM generate_series(1, 100000) n;
	CREATE INDEX ON large USING killidx (other) WITH (fillfactor = 10);
	CREATE INDEX ON large USING killidx (score) WITH (fillfactor = 10)});

my $before = blocks_read($db, 'large');
sql($db, join ';',
	map { "UPDATE large SET score = 0 WHERE " . ($_ % 2 ? 'id' : 'other') . " = $_ * 2000" }
	  1 .. 40);
wait_until($db, activity_of('large', 'sum(entries_removed) = 80'));
wait_for_rest($db);
is(sql($db, activity_of('large', 'sum(sweeps)')), 0, 'a few updates cause no sweep');
cmp_ok(blocks_read($db, 'large') - $before, '<', 40 * 50, 'and few reads');

# A partial index owes nothing for rows outside it.  One sweep shows that, and
# more such churn buys no other until it has paid for the heap pages too.
sql($db, q{
	CREATE TABLE outside (id int, padding text);
	INSERT INTO outside SELECT n, repeat('x', 900) FROM generate_series(1, 8000) n;
	CREATE INDEX ON outside USING killidx (id) WHERE id > 100});
for my $pass (1 .. 3)
{
	sql($db, "DELETE FROM outside WHERE id = $pass");
	wait_until($db, activity_of('outside', "sum(passes) >= $pass"));
}
is(sql($db, activity_of('outside', 'sum(sweeps)')), 1, 'a fruitless sweep is not soon repeated');

# Only the TOAST table is vacuumed, so the dead rows' keys cannot be read.
set_setting($node, 'killidx.cleaner', 'off');
my $toast = sql($db, q{
	CREATE TABLE toasted (id int, body text) WITH (toast_tuple_target = 128);
	ALTER TABLE toasted ADD padding text, ALTER padding SET STORAGE plain,
		ALTER body SET STORAGE external;
	INSERT INTO toasted SELECT n, repeat(n || ' ', 100), repeat('x', 2000)
	FROM generate_series(1, 200) n;
	CREATE INDEX ON toasted USING killidx (body) WITH (fillfactor = 10);
	CREATE INDEX ON toasted USING killidx (md5(body));
	SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'toasted'});
sql($db, "DELETE FROM toasted WHERE id % 10 = 0; VACUUM $toast");
is(sql($db, "SELECT count(*) FROM $toast"), 180, 'the dead rows have lost their values');
is(sql($db, leftovers('toasted')), 40, 'nothing is cleaned with the cleaner off');
set_setting($node, 'killidx.cleaner', 'on');
gets_clean($db, 'toasted', 'cleans without reading TOAST data');
sql($db, 'REINDEX TABLE toasted');

# Under an old snapshot entries are retired, and then left alone until it ends.
make_table($db, 'held', 20000);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, using('seq') . 'DELETE FROM held WHERE id % 10 <> 0; RESET ALL');
wait_until($db, activity_of('held', 'sum(entries_retired) = 44000 AND min(passes) > 0'));

# These leaves split, which moves retired entries to pages that nobody reported.
sql($db, 'INSERT INTO held SELECT n % 2000, n FROM generate_series(1, 6000) n');
is(answer($old, 'index', 'SELECT count(score) FROM held WHERE id > 0'),
	20000, 'the old snapshot keeps its rows');

# Returns whether the table's blocks go unread for longer than any of the
# cleaner's intervals.  Work that was still under way makes us start again.
sub settles
{
	my ($table) = @_;

	for (1 .. 10)
	{
		my $start = blocks_read($db, $table);
		sql($db, 'SELECT pg_sleep(2.5)');
		return 1 if blocks_read($db, $table) == $start;
	}
	return 0;
}
ok(settles('held'), 'waiting work is not read again and again');
is(sql($db, activity_of('held', 'sum(entries_removed)')), 0, 'and nothing is removed');
is(sql($db, 'SELECT datname ' . workers_where('true')),
	'postgres', 'the worker shows in pg_stat_activity');

my $size = sql($db, "SELECT pg_relation_size('held')");
sql($old, 'COMMIT');
wait_until($db, activity_of('held', 'sum(entries_removed) = 44000'));
wait_for_rest($db);
gets_clean($db, 'held', 'retired entries go when the snapshot has ended');
is(sql($db, activity_of('held', 'bool_and(pages_merged > 0)')), 't', 'leaves are merged');
sql($db, 'INSERT INTO held SELECT n, n FROM generate_series(30001, 35000) n');
is(sql($db, "SELECT pg_relation_size('held')"), $size, 'the heap\'s space is used again');
is(sql($db, activity_of('held', 'bool_and(pages_reused > 0)')), 't', 'and so are leaves');

# The background writer logs running transactions by itself, so we ask for the
# index's own records.
my $start = sql($db, 'SELECT pg_current_wal_insert_lsn()');
ok(settles('held'), 'an idle cleaner reads nothing');
sql($db, "SELECT pg_logical_emit_message(true, 'end', '')");
my ($records) = PostgreSQL::Test::Utils::run_command([
	$node->installed_command('pg_waldump'), '-p', $node->data_dir . '/pg_wal',
	'-s', $start, '-e', sql($db, 'SELECT pg_current_wal_flush_lsn()') ]);
like($records, qr/LogicalMessage/, 'the WAL can be read');
unlike($records, qr/blkref/, 'and changes no page');

is(complaints($node) =~ s/.*logical replication.*\n?//gr, '', 'the log is quiet');

done_testing();
