# Plans for small tables that churn, with no planner setting changed.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use Killidx::Test;
use Test::More;

my $node = start_node('primary', conf => 'synchronous_commit = off');
my $db = session($node);
sql($db, q{LOAD 'killidx'; SET client_min_messages = error});

sub plan_of
{
	my ($on, $query) = @_;
	return sql($on, "EXPLAIN (COSTS off) $query");
}

# Runs a query.  Returns its rows, and the buffers of its plan and its planning.
sub measure
{
	my ($on, $query) = @_;
	my $top = decode_json(sql($on, "EXPLAIN (ANALYZE, BUFFERS, FORMAT json) $query"))->[0];

	return (0 + $top->{Plan}{'Actual Rows'},
		map { $_->{'Shared Hit Blocks'} + $_->{'Shared Read Blocks'} } @{$top}{qw(Plan Planning)});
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

# Twenty counters, with a filler so that the table grows quickly.
sub make_counters
{
	my ($table, @indexes) = @_;

	sql($db, <<~"SQL");
		CREATE TABLE $table (id int NOT NULL, hits int, filler char(400));
		INSERT INTO $table SELECT n, 0, '' FROM generate_series(1, 20) n;
		SQL
	sql($db, $_) for @indexes, "VACUUM ANALYZE $table";
	return;
}

# Each update commits.  They share one cached plan, made while the table is small.
sub bump
{
	my ($table, $updates) = @_;

	sql($db, <<~"SQL");
		DO \$\$ BEGIN FOR n IN 1..$updates LOOP
			UPDATE $table SET hits = hits + 1 WHERE id = 1 + n % 20;
			COMMIT;
		END LOOP; END \$\$
		SQL
	return;
}

make_counters('hot', 'CREATE UNIQUE INDEX hot_id ON hot USING killidx (id)');
make_counters('plain', 'CREATE UNIQUE INDEX ON plain (id)');
make_counters('partial', 'CREATE UNIQUE INDEX ON partial USING killidx (id) WHERE id > 0');
make_counters('unmarked', 'CREATE INDEX ON unmarked USING killidx (hits)');

subtest 'a calm small table' => sub {
	like(plan_of($db, $_), qr/Index Scan (?:using|on) hot_id/, $_)
	  for 'SELECT * FROM hot WHERE id = 3', 'DELETE FROM hot WHERE id < 3';
	like(plan_of($db, $_), qr/Seq Scan/, $_)
	  for 'SELECT * FROM hot', 'SELECT count(*) FROM hot', 'SELECT * FROM hot WHERE id > 3',
	  'UPDATE hot SET hits = 0';
	sql($db, 'CREATE TABLE single AS SELECT 1 AS id; CREATE INDEX ON single USING killidx (id); ANALYZE single');
	like(plan_of($db, 'SELECT * FROM single'), qr/Seq Scan/, 'a table of one row');
	like(without_preference('EXPLAIN SELECT * FROM hot WHERE id = 3'),
		qr/Seq Scan/, 'the setting turns the preference off');
	is(sql($db, $_), without_preference($_), "unchanged: $_")
	  for 'EXPLAIN UPDATE plain SET hits = 0 WHERE id = 3',
	  'EXPLAIN SELECT * FROM hot TABLESAMPLE SYSTEM (50)';
	like(sql($db, 'EXPLAIN SELECT * FROM hot ORDER BY hits'), qr/rows=20 /, 'the row estimate stands');
	like(
		sql($db, "BEGIN; SET LOCAL random_page_cost = $_; EXPLAIN SELECT * FROM hot WHERE id = 3; COMMIT"),
		qr/Index Scan/, "random_page_cost = $_")
	  for 1.1, 10;
};

subtest 'CLUSTER plans without a query' => sub {
	make_counters('clustered', 'CREATE INDEX ON clustered USING killidx (hits)',
		'CREATE INDEX backwards ON clustered (id DESC)');
	sql($db, 'CLUSTER clustered USING backwards');
	is(sql($db, "SELECT id FROM clustered WHERE ctid = '(0,1)'"), 20, 'on a btree beside a killidx');
};

my $old = session($node);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, 'PREPARE bump (int) AS UPDATE hot SET hits = hits + 1 WHERE id = $1');
sql($db, "EXECUTE bump ($_)") for 1 .. 10;
bump($_, 6000) for qw(hot partial);
bump('plain', 1000);
sql($db, 'UPDATE unmarked SET hits = hits + 1;' x 100);

subtest 'a cached plan outlives the growth of its table' => sub {
	cmp_ok(pages('hot'), '>', 300, 'the table has grown');
	like(plan_of($db, 'EXECUTE bump (3)'), qr/Index Cond: \(id = \$1\)/, 'the plan is generic');
	cmp_ok((measure($db, 'EXECUTE bump (3)'))[1], '<=', 25, 'an update reads few buffers');
};

sql($db, 'ANALYZE');
my $totals = 'SELECT count(*), sum(hits) FROM hot';

subtest 'a query with no condition' => sub {
	my $pages = q{SELECT string_agg(md5(get_raw_page('hot_id', n)), '')
		FROM generate_series(0, (pg_relation_size('hot_id') / 8192)::int - 1) n};
	my $before = sql($db, "CREATE EXTENSION pageinspect; $pages");

	like(plan_of($db, $_), qr/Scan (?:using|on) hot_id/, $_)
	  for 'SELECT * FROM hot', 'SELECT * FROM hot ORDER BY id', 'UPDATE hot SET hits = 0',
	  'SELECT * FROM hot WHERE hits > 0', 'SELECT * FROM hot WHERE id IS NOT NULL';
	is(sql($db, $pages), $before, 'planning changes no page');
	measure($db, 'SELECT * FROM hot');

	my ($rows, $run, $planning) = measure($db, 'SELECT * FROM hot');
	is($rows, 20, 'finds every row');
	cmp_ok($run + $planning, '<=', 60, 'within 60 buffers');
	is(sql($db, $totals), '20|6011', 'and every update');
	is((measure($db, 'SELECT * FROM hot WHERE id = 3'))[2], 0, 'a lookup is planned without a sample');
	like(without_preference('EXPLAIN SELECT * FROM hot'), qr/Seq Scan/, 'the setting turns it off');
};

subtest 'where the whole index cannot serve' => sub {
	like(plan_of($db, 'SELECT * FROM plain'), qr/Seq Scan/, 'a btree');
	like(plan_of($db, 'SELECT * FROM partial'), qr/Seq Scan/, 'a partial index');
	unlike(plan_of($db, 'SELECT * FROM partial WHERE id > 0'), qr/Seq Scan/, 'unless it covers the query');
	like(plan_of($db, 'SELECT * FROM unmarked'), qr/Seq Scan/, 'entries that are not marked yet');
	like(plan_of($old, 'SELECT * FROM hot'), qr/Seq Scan/, 'a snapshot that may skip nothing');
	like(plan_of($db, 'SELECT * FROM hot TABLESAMPLE SYSTEM (50)'), qr/Sample Scan/, 'TABLESAMPLE');
	like(sql($db, <<~'SQL'), qr/Seq Scan/, 'an invalid index');
		BEGIN;
		UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'hot_id'::regclass;
		EXPLAIN SELECT * FROM hot;
		ROLLBACK
		SQL
	like(sql($db, <<~'SQL'), qr/Tid Scan/, 'WHERE CURRENT OF');
		BEGIN;
		DECLARE c CURSOR FOR SELECT id FROM hot FOR UPDATE;
		FETCH c;
		EXPLAIN ANALYZE UPDATE hot SET hits = hits WHERE CURRENT OF c;
		ROLLBACK
		SQL
};

subtest 'a standby' => sub {
	my $standby = start_standby($node, 'standby');

	catch_up($node, $standby);
	cmp_ok((measure($standby, 'SELECT * FROM hot'))[1], '<=', 60, 'reads through the index too');
	is(sql($standby, $totals), '20|6011', 'and finds the same');
	$standby->stop;
};

subtest 'a serializable scan of the whole index' => sub {
	my @sessions = (session($node), session($node));

	for my $session (@sessions)
	{
		sql($session, 'BEGIN ISOLATION LEVEL SERIALIZABLE');
		like(sql($session, "EXPLAIN ANALYZE $totals"), qr/hot_id/, 'uses the index');
	}
	sql($sessions[0], 'INSERT INTO hot VALUES (-1, 1)');
	sql($sessions[1], 'INSERT INTO hot VALUES (99, 1)');
	sql($sessions[0], 'COMMIT');
	like(($sessions[1]->attempt('COMMIT'))[1], qr/could not serialize/, 'and sees write skew');
};

sql($old, 'COMMIT');

subtest 'partitions' => sub {
	sql($db, <<~'SQL');
		CREATE TABLE parted (LIKE hot) PARTITION BY RANGE (id);
		ALTER TABLE parted ATTACH PARTITION hot FOR VALUES FROM (-100) TO (100);
		CREATE TABLE unused PARTITION OF parted DEFAULT;
		CREATE INDEX ON unused USING killidx (id);
		VACUUM ANALYZE unused;
		SQL
	like(plan_of($db, 'SELECT * FROM parted'), qr/hot_id.*Seq Scan on unused/s, 'each has its own plan');
	like(plan_of($db, 'SELECT * FROM parted WHERE id = 500'), qr/Seq Scan/, 'an unused one is read as it is');
	like(plan_of($db, 'DELETE FROM parted WHERE id = 500'), qr/Index Scan/, 'but not by a writer');
};

subtest 'a queue that VACUUM finds drained' => sub {
	my $claim = 'DELETE FROM queue WHERE id = (SELECT id FROM queue ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)';

	sql($db, 'CREATE TABLE queue (id int, job text); CREATE INDEX ON queue USING killidx (id)');
	for my $case ([ 0, 'on' ], [ 0, 'off' ], [ 3, 'on' ])
	{
		my ($waiting, $truncate) = @$case;

		sql($db, <<~"SQL");
			INSERT INTO queue SELECT n FROM generate_series(1, 10000) n;
			DELETE FROM queue WHERE id > $waiting;
			VACUUM (ANALYZE, TRUNCATE $truncate) queue;
			SQL
		unlike(plan_of($db, $claim), qr/Seq Scan|Sort/, "$waiting rows, TRUNCATE $truncate: the claim");
		unlike(plan_of($db, 'SELECT * FROM queue ORDER BY id LIMIT 1'), qr/Seq Scan/, 'a look at its head')
		  if $waiting == 0;
	}
	like(without_preference("EXPLAIN $claim"), qr/Seq Scan/, 'the server alone would scan the table');
};

done_testing();
