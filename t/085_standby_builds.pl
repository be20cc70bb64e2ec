# A standby's snapshot that is older than an index still gets its old answer.
use strict;
use warnings;

use Killidx::Switch;
use Killidx::Test;
use Test::More;

my $primary = start_node('primary');
my $standby = start_standby($primary, 'standby');
my $db = session($primary);
my $count = 'SELECT count(v) FROM t WHERE k = 7';
my $begin = 'BEGIN ISOLATION LEVEL REPEATABLE READ';

# A hundred rows match.  Reads do not prune the half-empty pages, so the
# table raises no conflict even if the standby sends no feedback.
sub make_table
{
	my ($method) = @_;

	sql($db, <<~"SQL");
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (k int, v int) WITH (fillfactor = 50);
		INSERT INTO t SELECT n / 100, n FROM generate_series(0, 9999) n;
		ALTER TABLE t SET (fillfactor = 100);
		CREATE INDEX t_k ON t USING $method (k);
		ANALYZE t;
		SQL
	catch_up($primary, $standby);
	return;
}

sub delete_sixty
{
	sql($db, 'DELETE FROM t WHERE v BETWEEN 700 AND 759');
	return;
}

sub switch
{
	my (@options) = @_;

	sql($db, $_) for switch_commands($db, 't_k', 'killidx', @options);
	return;
}

sub uses_index
{
	my ($session) = @_;
	return sql($session, 'EXPLAIN EXECUTE q') =~ /t_k/ ? 1 : 0;
}

sub check_build
{
	my ($name, $method, $build) = @_;
	my ($old, $new) = (session($standby), session($standby));

	make_table($method);
	sql($_, "PREPARE q AS $count; EXECUTE q") for $old, $new;
	my $snapshot = sql($old, "$begin; SELECT pg_export_snapshot()");
	delete_sixty();
	$build->();
	catch_up($primary, $standby);

	return subtest $name => sub {
		is(sql($old, $count), 100, 'the old snapshot gets its old answer');
		is(sql($old, 'EXECUTE q'), 100, 'also from a prepared statement');
		ok(uses_index($new), 'a new snapshot uses the index');
		is(sql($new, 'EXECUTE q'), 40, 'and gets the new answer');
		is(sql($new, "$begin; SET TRANSACTION SNAPSHOT '$snapshot'; EXECUTE q; COMMIT"),
			100, 'its cached plan is not used for an imported snapshot');
		sql($old, 'COMMIT');
		ok(uses_index($old), 'the index is back when the old transaction has ended');
		verifies($standby, 't_k', 'and is valid');
	};
}

# A snapshot on the primary, taken after the build, keeps the catalogs unpruned.
my $holder = session($primary);
check_build(
	'REINDEX, without feedback',
	'killidx',
	sub {
		sql($db, 'BEGIN; REINDEX INDEX t_k');
		sql($holder, "$begin; SELECT 1");
		sql($db, 'COMMIT');
	});
sql($holder, 'COMMIT');

set_setting($standby, 'hot_standby_feedback', 'on');
wait_until($primary, 'SELECT backend_xmin IS NOT NULL FROM pg_stat_replication');
check_build('a concurrent switch', 'btree', \&switch);
check_build('a blocking switch', 'btree', sub { switch('blocking => true') });
check_build('REINDEX CONCURRENTLY', 'killidx', sub { sql($db, 'REINDEX INDEX CONCURRENTLY t_k') });

subtest 'a snapshot from the middle of a concurrent build' => sub {
	my $old = session($standby);
	my $builder = session($primary);

	make_table('btree');
	sql($db, 'DROP INDEX t_k');
	pause_at($builder, 'build-done', 0, 'CREATE INDEX CONCURRENTLY t_k ON t USING killidx (k)');
	sql($db, 'INSERT INTO t VALUES (7, -1)');
	catch_up($primary, $standby);
	sql($old, "$begin; SELECT 1");
	sql($db, 'DELETE FROM t WHERE v = -1');
	resume($builder);
	catch_up($primary, $standby);
	is(sql($old, $count), 101, 'sees a row that came and went meanwhile');
	sql($old, 'COMMIT');
};

subtest 'a writer holds xmin still, so the server keeps transient plans' => sub {
	my ($old, $new) = (session($standby), session($standby));

	make_table('killidx');
	sql($db, q{BEGIN; CREATE TABLE other (); PREPARE TRANSACTION 'writer'});
	catch_up($primary, $standby);
	sql($_, "PREPARE q AS $count") for $old, $new;
	my $snapshot = sql($old, "$begin; SELECT pg_export_snapshot()");
	my $import = "$begin; SET TRANSACTION SNAPSHOT '$snapshot'; EXECUTE q; COMMIT";
	delete_sixty();
	sql($db, 'REINDEX INDEX CONCURRENTLY t_k');
	catch_up($primary, $standby);

	ok(uses_index($new), 'a new snapshot uses the index');
	like(($new->attempt($import))[1], qr/conflict with recovery/, 'its plan is refused an old one');
	is(sql($new, $import), 100, 'and the next try succeeds');
	is(sql($old, 'EXECUTE q; COMMIT'), 100, 'the old snapshot gets its old answer');
	ok(uses_index($old), 'and its plan ends with it');
	sql($db, q{ROLLBACK PREPARED 'writer'});
};

subtest 'a promotion' => sub {
	my $old = session($standby);

	make_table('btree');
	sql($old, "$begin; SELECT 1");
	delete_sixty();
	switch();
	catch_up($primary, $standby);
	$standby->promote;
	is(sql($old, $count), 100, 'leaves the old snapshot its answer');
};

done_testing();
