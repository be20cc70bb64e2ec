# What PostgreSQL 19 does that earlier versions do not: it reads keys from new
# places, sets the visibility map while reading, and takes advice on plans.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Test;
use Test::More;

my $node = start_node('node');
plan skip_all => 'this needs PostgreSQL 19' if $node->pg_version->major < 19;

my ($db, $other) = map { session($node) } 1 .. 2;

sql($db, 'CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility');

#
# Pruning on access
#

sql(
	$db, q{
	CREATE TABLE seen (k int NOT NULL, n int NOT NULL);
	CREATE INDEX seen_k ON seen USING killidx (k);
	INSERT INTO seen SELECT i, i FROM generate_series(1, 10000) i;
	DELETE FROM seen WHERE k BETWEEN 3000 AND 3500});
sql($other, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, 'INSERT INTO seen SELECT i, i FROM generate_series(10001, 12000) i');

my $ALL_VISIBLE = q{SELECT all_visible FROM pg_visibility_map_summary('seen')};
my $KEYS = 'SELECT count(k), sum(k) FROM seen WHERE k > 0';

answer($db, 'index', 'SELECT sum(n) FROM seen WHERE k > 0');
cmp_ok(sql($db, $ALL_VISIBLE), '>', 30, "a page scan sets the visibility map, as the server's does");
is(sql($db, q{SELECT count(*) FROM pg_check_visible('seen')}), 0, 'and only where it may');
index_agrees($db, $KEYS, 'deleted rows stay hidden');
is(answer($other, $_, $KEYS), '9499|48376750', "an older snapshot's $_ scan sees no later row")
  for qw(index only);
sql($other, 'COMMIT');

sql($db, 'DELETE FROM seen WHERE k BETWEEN 5000 AND 8000');
index_agrees($db, $KEYS, 'so do rows that are deleted from those pages');
cmp_ok(buffers($db, 'index', 'SELECT n FROM seen WHERE k >= 5000 ORDER BY k LIMIT 1'),
	'<', 12, 'and their entries are skipped');
verifies($db, 'seen_k', 'the index verifies');

#
# Advice on plans
#

sql(
	$db, q{
	ALTER TABLE seen ADD PRIMARY KEY (k);
	REINDEX INDEX seen_k;
	DELETE FROM seen WHERE k > 100;
	ANALYZE seen;
	RESET ALL;
	LOAD 'pg_plan_advice'});

# The table is mostly dead, so the killidx's paths are made twice.
my %plan_for = (
	'' => qr/seen_k/,
	'INDEX_SCAN(seen seen_pkey)' => qr/^Index Scan using seen_pkey/,
	'INDEX_SCAN(seen seen_k)' => qr/^Index Scan using seen_k/,
	'BITMAP_HEAP_SCAN(seen)' => qr/Bitmap Index Scan on seen_k/,
	'SEQ_SCAN(seen)' => qr/^Seq Scan/);

for my $advice (sort keys %plan_for)
{
	sql($db, "SET pg_plan_advice.advice = '$advice'");
	like(sql($db, 'EXPLAIN (COSTS OFF) SELECT n FROM seen WHERE k > 0'),
		$plan_for{$advice}, "the plan follows the advice '$advice'");
}
sql($db, 'RESET ALL');

#
# Assisted keys
#

create_hot_table($node);
hold_horizon($node);

my $watched = watched_session($node);
my $UPDATE = 'UPDATE t SET n = n + 1 WHERE k = 1';
my $SELECT = 'INSERT INTO t VALUES (%d, 0) ON CONFLICT (k) DO SELECT %s RETURNING *';

traced($watched, "$UPDATE;" x 20);
is(traced($watched, sprintf $SELECT, 1, $_), '1|20 found', "DO SELECT $_ is assisted")
  for '', 'FOR UPDATE';
is(traced($watched, sprintf $SELECT, 4, ''), '4|0', 'and inserts a new key');

for my $case ([ $UPDATE, qr/^1\|21\b/ ], [ 'DELETE FROM t WHERE k = 1', qr/^1\|0\b/ ])
{
	my ($change, $expected) = @$case;

	sql($other, "BEGIN; $change");
	$watched->start(sprintf $SELECT, 1, '');
	wait_for_event($watched, 'transactionid');
	sql($other, 'COMMIT');
	like(finish_traced($watched), $expected, "DO SELECT waits for $change");
}

key_is_sound($node, 'the key is sound');

done_testing();
