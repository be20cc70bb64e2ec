# Plans for tables that churn, with no planner setting changed.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use Killidx::Test;
use Test::More;

my $node = start_node('primary', conf => "synchronous_commit = off\njit = on");
my $standby = start_standby($node, 'standby', conf => 'hot_standby_feedback = on');
my ($db, $other, $old) = map { session($node) } 1 .. 3;
sql($db, q{LOAD 'killidx'; SET client_min_messages = error});

sub plan_of
{
	my ($on, $query) = @_;
	return sql($on, "EXPLAIN (COSTS off) $query");
}

sub buffers_of
{
	my ($query) = @_;
	my $plan = decode_json(sql($db, "EXPLAIN (ANALYZE, BUFFERS, FORMAT json) $query"))->[0]{Plan};

	return $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'};
}

sub pages
{
	my ($table) = @_;
	return sql($db, "SELECT pg_relation_size('$table') / 8192");
}

sub without_preference
{
	my ($query) = @_;
	return sql($db, "BEGIN; SET LOCAL killidx.prefer_index = off; $query; COMMIT");
}

# Counters, with a filler so that the table grows quickly.
sub make_counters
{
	my ($table, $rows, $options) = @_;

	sql($db, <<~"SQL");
		CREATE TABLE $table (id int PRIMARY KEY, hits int, filler char(400));
		INSERT INTO $table SELECT n, 0, '' FROM generate_series(1, $rows) n;
		CREATE INDEX ${table}_ki ON $table USING killidx (id) $options;
		VACUUM ANALYZE $table;
		SQL
	return;
}

# Prepares a lookup, and runs it until its plan is generic.
sub prepare_lookup
{
	my ($on, $table) = @_;

	sql($on, "PREPARE $table (int) AS SELECT hits FROM $table WHERE id = \$1 AND id > 0;"
		  . "EXECUTE $table (1);" x 7);
	return like(plan_of($on, "EXECUTE $table (1)"), qr/Seq Scan.*\$1/s, "$table is read as it is while small");
}

# Updates a counter, with a commit each time, until the table has so many pages.
sub grow
{
	my ($table, $pages) = @_;

	sql($db, <<~"SQL");
		DO \$\$ BEGIN WHILE pg_relation_size('$table') < $pages * 8192 LOOP
			UPDATE $table SET hits = hits + 1 WHERE id = 1;
			COMMIT;
		END LOOP; END \$\$
		SQL
	return;
}

sub insert_rows
{
	my ($table, $from, $to) = @_;
	return "INSERT INTO $table SELECT n, 0, '' FROM generate_series($from, $to, sign($to)::int) n";
}

subtest 'a cached plan is made again when its table has grown' => sub {
	my $reader = session($standby);

	make_counters("hot$_", $_, '') for 1, 20, 100;
	catch_up($node, $standby);
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	for my $table (qw(hot1 hot20 hot100))
	{
		prepare_lookup($_, $table) for $db, $other, $reader;
		grow($table, 32);
		catch_up($node, $standby);
		like(plan_of($_, "EXECUTE $table (1)"), qr/${table}_ki/, 'and then by its killidx')
		  for $db, $other, $reader;
		sql($db, "ANALYZE $table");
		like(plan_of($db, "UPDATE $table SET hits = 0 WHERE id = 1"), qr/${table}_ki/, 'also after ANALYZE');
	}
	sql($old, 'COMMIT');

	make_counters('aborted', 1, '');
	prepare_lookup($other, 'aborted');
	sql($db, 'BEGIN;' . insert_rows('aborted', 2, 600) . '; ROLLBACK');
	like(plan_of($other, 'EXECUTE aborted (1)'), qr/aborted_ki/, 'by a transaction that aborts');

	make_counters('partial', 1, 'WHERE id > 0');
	prepare_lookup($other, 'partial');
	sql($db, insert_rows('partial', -1, -700) . ';' . insert_rows('partial', 2, 2));
	like(plan_of($other, 'EXECUTE partial (1)'), qr/partial_ki/, 'by rows that a partial index left out');

	make_counters('unheeded', 1, '');
	prepare_lookup($other, 'unheeded');
	without_preference(insert_rows('unheeded', 2, 600));
	like(plan_of($other, 'EXECUTE unheeded (1)'), qr/Seq Scan/, 'the setting turns that off');
};
$standby->stop;

subtest 'a queue that VACUUM finds empty, again and again' => sub {
	make_counters('queue', 0, '');
	sql($other, 'PREPARE claim AS SELECT id FROM queue ORDER BY id LIMIT 10 FOR UPDATE SKIP LOCKED');
	for my $round (1 .. 3)
	{
		like(plan_of($other, 'EXECUTE claim'), qr/Seq Scan/, 'is read as it is');
		sql($db, insert_rows('queue', 1, 600));
		like(plan_of($other, 'EXECUTE claim'), qr/queue_ki/, 'and is back on its index at 32 pages');
		sql($db, 'DELETE FROM queue; VACUUM ANALYZE queue');
	}
};

# Makes a queue of so many jobs, of which only the last are still there.  Job n is
# due after so many seconds.
sub make_jobs
{
	my ($rows, $backlog, $seconds) = @_;

	sql($old, 'ROLLBACK') if sql($db, q{SELECT to_regclass('jobs') IS NOT NULL}) eq 't';
	sql($db, <<~"SQL");
		DROP TABLE IF EXISTS jobs;
		CREATE TABLE jobs (id bigint PRIMARY KEY, run_at timestamptz, state text, error text, payload text);
		INSERT INTO jobs SELECT n, timestamptz '2020-01-01' + $seconds * interval '1 s', 'waiting', NULL, repeat('x', 60)
		FROM generate_series(1, $rows) n;
		CREATE INDEX jobs_id_ki ON jobs USING killidx (id);
		CREATE INDEX jobs_ki ON jobs USING killidx (run_at, id);
		CREATE INDEX jobs_state_ki ON jobs USING killidx (state);
		SQL
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql($db, "DELETE FROM jobs WHERE id <= $rows - $backlog; ANALYZE jobs");
	return;
}

my $claim = 'SELECT id FROM jobs ORDER BY run_at, id LIMIT %s FOR UPDATE SKIP LOCKED';
my $poll = 'SELECT * FROM jobs WHERE id > 1 ORDER BY id LIMIT %s';

subtest 'the key of a mostly dead table' => sub {
	sql($db, <<~'SQL');
		CREATE TABLE tasks (id int PRIMARY KEY, run_at int, state text);
		CREATE INDEX ON tasks USING killidx (run_at, id);
		CREATE INDEX ON tasks USING killidx (run_at) WHERE state = 'waiting';
		INSERT INTO tasks SELECT n, n, 'waiting' FROM generate_series(1, 150000) n;
		DELETE FROM tasks WHERE id > 50;
		ANALYZE tasks;
		SQL
	like(plan_of($db, $_), qr/tasks_pkey.*\n.*Index Cond: \(id = /, "the key serves $_")
	  for 'SELECT * FROM tasks WHERE id = 7', 'DELETE FROM tasks WHERE id IN (7, 8, 9)',
	  q{UPDATE tasks SET state = 'done' WHERE id = 7 AND state = 'waiting'},
	  'DELETE FROM tasks WHERE id IN (SELECT id FROM tasks ORDER BY run_at, id LIMIT 5 FOR UPDATE SKIP LOCKED)';
	unlike(plan_of($db, 'SELECT run_at, id FROM tasks WHERE id > 7'), qr/pkey/, 'but no range');

	# The btree is the newer index, and so would win a tie.
	sql($db, <<~'SQL');
		CREATE TABLE tallies (id int, n int, note text);
		CREATE INDEX tallies_ki ON tallies USING killidx (id, n);
		ALTER TABLE tallies ADD PRIMARY KEY (id);
		INSERT INTO tallies SELECT n, n FROM generate_series(1, 60000) n;
		DELETE FROM tallies WHERE id > 50;
		ANALYZE tallies;
		SQL
	like(plan_of($db, 'SELECT * FROM tallies WHERE id = 7'), qr/tallies_ki/, 'nor a lookup that a killidx can make');
};

subtest 'a mostly dead table' => sub {
	for my $case ((map { [ 2100, $_ ] } 0, 1, 10, 100, 500), [ 20_000, 1000 ])
	{
		my @queries = (
			(map { (sprintf($claim, $_), sprintf($poll, $_)) } 1, 10, 100, 1000),
			'SELECT min(run_at) FROM jobs',
			q{SELECT count(*) FROM jobs WHERE state = 'waiting'});
		my @strays;

		make_jobs(@$case, 'n % 7');
		for my $cost (4, 1.1)
		{
			sql($db, "SET random_page_cost = $cost");
			push @strays, map { "$cost: $_" } grep { plan_of($db, $_) =~ /Seq Scan|pkey/ } @queries;
			sql($db, 'SET plan_cache_mode = force_generic_plan; PREPARE batch AS ' . sprintf $claim, '$1');
			push @strays, "$cost: generic" if plan_of($db, 'EXECUTE batch (10)') =~ /Seq Scan/;
			sql($db, 'DEALLOCATE batch; RESET plan_cache_mode; RESET random_page_cost');
		}
		is_deeply(\@strays, [], pages('jobs') . " pages with $case->[1] live rows stay on the index")
		  or diag explain \@strays;
	}

	make_jobs(100_000, 10, 'n');
	for my $case ([ sprintf($claim, 10), 30 ], [ sprintf($poll, 100), 10 ])
	{
		my ($query, $most) = @$case;
		my @buffers = map { buffers_of($query) } 1 .. 3;

		cmp_ok($buffers[-1], '<=', $most, "$query takes @buffers buffers");
	}
	unlike(plan_of($db, 'DELETE FROM jobs WHERE id IN (' . sprintf($claim, 10) . ')'),
		qr/Seq Scan|pkey/, 'a batch is deleted through the index');
	like(without_preference('EXPLAIN ' . sprintf $claim, 10), qr/Seq Scan/, 'the setting turns that off');
	like(plan_of($db, $_), qr/Seq Scan/, "no index is read whole for $_")
	  for 'SELECT payload FROM jobs', 'UPDATE jobs SET error = NULL', q{SELECT * FROM jobs WHERE error > ''};
	like(plan_of($db, 'SELECT * FROM jobs TABLESAMPLE SYSTEM (50) WHERE id > 1'), qr/Sample Scan/, 'TABLESAMPLE');
	like(sql($db, <<~'SQL'), qr/Tid Scan/, 'WHERE CURRENT OF');
		BEGIN;
		DECLARE c CURSOR FOR SELECT id FROM jobs FOR UPDATE;
		FETCH c;
		EXPLAIN ANALYZE UPDATE jobs SET error = NULL WHERE CURRENT OF c;
		ROLLBACK
		SQL
	sql($old, 'COMMIT');
};

subtest 'pricing a mostly dead table' => sub {
	my $fetched = q{SELECT pg_stat_get_xact_blocks_fetched('mixed_ki'::regclass)};
	my $lookup = 'EXPLAIN SELECT * FROM mixed WHERE a = 3';

	sql($db, <<~'SQL');
		CREATE TABLE mixed AS SELECT n AS a, n AS b, n AS c FROM generate_series(1, 20000) n;
		CREATE INDEX mixed_ki ON mixed USING killidx (a);
		CREATE INDEX ON mixed (b);
		DELETE FROM mixed WHERE a > 100;
		ANALYZE mixed;
		SQL
	is(sql($db, $_), without_preference($_), "leaves alone $_")
	  for 'EXPLAIN SELECT b, c FROM mixed ORDER BY b', 'EXPLAIN SELECT c FROM mixed';
	like(sql($db, "BEGIN; $lookup"), qr/mixed_ki/, 'chooses the killidx');
	my $before = sql($db, $fetched);
	sql($db, $lookup);
	is(sql($db, "$fetched; COMMIT"), $before, 'and reads none of its pages');
};

subtest 'rows do not come in the order of a column that the query leaves alone' => sub {
	sql($db, <<~'SQL');
		CREATE TABLE staff AS SELECT n AS id, -n AS salary FROM generate_series(1, 50000) n;
		CREATE INDEX ON staff USING killidx (salary) INCLUDE (id);
		DELETE FROM staff WHERE id > 3;
		ANALYZE staff;
		SQL
	is(sql($db, 'SELECT id FROM staff'), "1\n2\n3", 'even if its index has all that is needed');
	unlike(plan_of($db, 'SELECT count(*) FROM staff'), qr/Seq Scan/, 'a count may use that index');
};

subtest 'small calm tables have the very prices of btree' => sub {
	my %plans;

	for my $method (qw(btree killidx))
	{
		my $partitions = join q{},
		  map { "CREATE TABLE p$_ PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER $_);" } 0 .. 3;

		$plans{$method} = sql($db, <<~"SQL");
			BEGIN;
			CREATE TABLE p (id int, v int) PARTITION BY HASH (id);
			$partitions
			INSERT INTO p SELECT n, n FROM generate_series(1, 40) n;
			CREATE INDEX ON p USING $method (id);
			ANALYZE p;
			EXPLAIN DELETE FROM p WHERE v = 3;
			EXPLAIN SELECT (SELECT v FROM p0 WHERE id = n) FROM generate_series(1, 25000) n;
			PREPARE $method (int) AS SELECT v FROM p WHERE id = \$1;
			@{[ "EXECUTE $method (1);" x 100 ]}
			SELECT generic_plans FROM pg_prepared_statements WHERE name = '$method';
			ROLLBACK
			SQL
	}
	is($plans{killidx}, $plans{btree}, 'and as many generic plans');
};

subtest 'beside a btree' => sub {
	make_counters('wide', 5000, 'INCLUDE (filler)');
	make_counters('narrow', 5000, '');
	like(plan_of($db, 'SELECT count(*) FROM wide WHERE id < 3000'), qr/wide_pkey/, 'a wide killidx leaves it ranges');
	like(plan_of($db, 'UPDATE wide SET hits = 1 WHERE id = 3'), qr/wide_ki/, 'and takes lookups');
	like(plan_of($db, 'SELECT count(*) FROM narrow WHERE id < 3000'), qr/narrow_ki/, 'a narrow one takes both');
	sql($db, 'ALTER INDEX narrow_ki SET (fillfactor = 78); REINDEX INDEX narrow_ki');
	like(without_preference('EXPLAIN SELECT count(*) FROM narrow WHERE id < 3000'),
		qr/narrow_pkey/, 'the setting leaves the choice to the sizes');
	sql($db, 'CLUSTER narrow USING narrow_pkey');
	is(sql($db, q{SELECT id FROM narrow WHERE ctid = '(0,1)'}), 1, 'CLUSTER plans without a query');
};

done_testing();
