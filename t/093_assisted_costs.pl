# What hot rows cost beside an old snapshot with their keys kept, and what calm
# tables pay for the killidx.  No plan is forced.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main', conf => "synchronous_commit = off\nfsync = off");
my ($db, $old) = map { session($node) } 1, 2;

sql(
	$db, q{
	CREATE FUNCTION accesses() RETURNS numeric RETURN (
		SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i'));
	CREATE FUNCTION pick(count int) RETURNS int RETURN 1 + floor(random() * count)});

# Runs statements in so many transactions, with "a" and "b" set as given, and returns
# the buffers that each of the last 500 took.  A procedure's counts are not reported
# and reset before it ends.
sub run
{
	my ($load, $count, $session) = @_;

	return sql(
		$session // $db, qq{
		DO \$\$
		DECLARE a int; b int; before numeric;
		BEGIN
			PERFORM setseed(1.0 / $count);
			FOR i IN REVERSE $count .. 1 LOOP
				IF i = least(500, $count) THEN before := accesses(); END IF;
				$load;
				COMMIT;
			END LOOP;
			PERFORM set_config('test.cost', round((accesses() - before) / least(500, $count), 1)::text, false);
		END \$\$;
		SHOW test.cost});
}

sub create
{
	my ($tables, @beside) = @_;

	sql($db, 'DROP TABLE IF EXISTS t, branches;' . $tables
		  . join('', map { "; CREATE INDEX ON $_" } @beside) . '; VACUUM ANALYZE t');
	return;
}

my %LOADS = (
	'updates of tellers and branches' => {
		tables => q{
			CREATE TABLE branches (k int PRIMARY KEY, n int, filler char(88));
			CREATE TABLE t (k int PRIMARY KEY, branch int REFERENCES branches, n int, filler char(84));
			INSERT INTO branches SELECT generate_series(1, 2), 0;
			INSERT INTO t SELECT generate_series(1, 20), 1, 0; ANALYZE branches},
		beside => [ 't USING killidx (k)', 'branches USING killidx (k)' ],
		load => q{a := pick(20); b := pick(2);
			UPDATE t SET n = n + 1 WHERE k = a; UPDATE branches SET n = n + 1 WHERE k = b},
		most => 14
	},
	upserts => {
		tables => 'CREATE TABLE t (k int PRIMARY KEY, n int8); INSERT INTO t SELECT generate_series(1, 20), 0',
		beside => ['t USING killidx (k)'],
		load => 'INSERT INTO t VALUES (pick(20), 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1',
		most => 8
	},
	'changes of an indexed expiry time' => {
		tables => q{
			CREATE TABLE t (k int PRIMARY KEY, n int, expires_at timestamptz, data char(50));
			CREATE INDEX ON t (expires_at);
			INSERT INTO t SELECT generate_series(1, 2000), 0, now(), ''},
		beside => ['t USING killidx (k)'],
		load => 'a := pick(20); UPDATE t SET n = n + 1, expires_at = now() WHERE k = a',
		most => 23
	});

for my $name (sort keys %LOADS)
{
	my %case = %{ $LOADS{$name} };

	create($case{tables});
	my $calm_btree = run($case{load}, 1500);
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	my $btree = run($case{load}, 4000);
	sql($old, 'COMMIT');

	create($case{tables}, @{ $case{beside} });
	my $calm = run($case{load}, 1500);
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	my ($early, $late) = map { run($case{load}, $_) } 4000, 12_000;
	my $newcomer = run($case{load}, 100, session($node));
	sql($old, 'COMMIT');

	note "$name: btree $calm_btree, then $btree; killidx $calm, then $early and $late; new $newcomer";
	cmp_ok($calm, '<=', $calm_btree + 2.5, "$name: a calm table pays only for the second index");
	cmp_ok($late, '<=', $case{most}, "$name: beside an old snapshot they stay cheap");
	cmp_ok($late, '<=', 1.2 * $early, "$name: and level");
	cmp_ok($btree, '>', 2 * $late, "$name: unlike the key alone");
	cmp_ok($newcomer, '<=', 1.5 * $case{most}, "$name: also in a new connection");
	is(sql($db, 'SELECT sum(n) FROM t'), 17_600, "$name: none is lost");
}

# Returns what statements cost with assistance on and off, and the key's pages.
sub with_and_without
{
	my ($prepare, $load, $count) = @_;
	my @outcomes;

	for my $setting (qw(on off))
	{
		create(
			q{CREATE TABLE t (k int PRIMARY KEY, n int); CREATE INDEX ON t (n);
			INSERT INTO t SELECT generate_series(1, 1000), 0},
			't USING killidx (k)');
		sql($db, "SET killidx.assist_keys = $setting");
		$prepare->();
		push @outcomes, run($load, $count), sql($db, "SELECT pg_relation_size('t_pkey') / 8192");
		sql($old, 'SET client_min_messages = error; COMMIT');
	}
	note "on and off: @outcomes";
	return @outcomes;
}

my $COLD = 'a := pick(1000); UPDATE t SET k = k, n = n + 1 WHERE k = a';

my ($on, $pages_on, $off, $pages_off) = with_and_without(sub { }, $COLD, 10_000);
cmp_ok($on, '<=', 1.03 * $off, 'calm updates cost no more with assistance on');
cmp_ok($pages_on, '<=', $pages_off, 'and the key grows no larger');

($on, undef, $off) = with_and_without(sub { }, 'UPDATE t SET n = n + 1', 5);
cmp_ok($on, '<=', 1.03 * $off, 'nor do calm updates of all rows');

my $heat_one_key = sub {
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	run('UPDATE t SET n = n + 1 WHERE k = 1', 2000);
};
($on, undef, $off) = with_and_without($heat_one_key, $COLD =~ s/pick\(1000\)/1 + pick(999)/r, 1000);
cmp_ok($on, '<=', 1.05 * $off, 'cold keys stop being assisted after a hot one');

for my $load (
	'INSERT INTO t VALUES (1000 + i, 0)',
	'INSERT INTO t VALUES (1000 + i, 0) ON CONFLICT DO NOTHING',
	'UPDATE t SET k = k + 1000 WHERE k = i')
{
	($on, undef, $off) = with_and_without($heat_one_key, $load, 1000);
	cmp_ok($on, '<=', 1.05 * $off, "and so does work that cannot gain: $load");
}

my $widen = sub { sql($db, "ALTER TABLE t ADD pad char(1500) DEFAULT '', ALTER pad SET STORAGE plain") };
($on, undef, $off) = with_and_without($widen,
	'FOR j IN 1..600 LOOP INSERT INTO t VALUES (0) ON CONFLICT DO NOTHING; DELETE FROM t WHERE k = 0; END LOOP', 1);
cmp_ok($on, '<=', 1.15 * $off, 'a key that is deleted and inserted again costs what it did');

# Each transaction makes its key hot, so the key is nearly always assisted, and its
# own check marks few dead entries.
($on, $pages_on, $off, $pages_off) = with_and_without(sub { },
	'a := pick(1000); FOR j IN 1..100 LOOP UPDATE t SET k = k, n = n + 1 WHERE k = a; END LOOP', 150);
cmp_ok($pages_on, '<=', $pages_off + 1, 'an assisted key still removes its dead entries');

done_testing();
