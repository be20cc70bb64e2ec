# A skip stops at the scan's end, and takes predicate locks only for its range.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main', conf => 'hot_standby_feedback = on');

# Wide keys make a tree of four levels.
sql(
	$node, q{
	CREATE FUNCTION key(int) RETURNS text LANGUAGE sql IMMUTABLE
		RETURN repeat('x', 400) || lpad($1::text, 6, '0');
	CREATE TABLE btree AS SELECT key(i) COLLATE "C" AS k, i FROM generate_series(1, 12000) i;
	CREATE TABLE killidx AS TABLE btree;
	CREATE INDEX ON btree USING btree (k);
	CREATE INDEX ON killidx USING killidx (k)});
my $old = session($node);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($node, "DELETE FROM $_ WHERE i BETWEEN 101 AND 11900") for qw(btree killidx);
answer($node, 'index', 'SELECT sum(i) FROM killidx WHERE k > key(0)') for 1 .. 6;

is(stat_of($node, 'killidx_k_idx', 'levels'), 4, 'the tree is deep');
cmp_ok(buffers($node, 'index', 'SELECT i FROM killidx WHERE k > key(100) ORDER BY k LIMIT 1'),
	'<', 40, 'the deleted run is summarised');

my $standby = start_standby($node, 'standby');
catch_up($node, $standby);
my @conditions = (
	'k = key(200)',
	'k = key(11800)',
	'k BETWEEN key(200) AND key(230)',
	'k BETWEEN key(5000) AND key(7000)',
	'k IN (key(200), key(6000))',
	'k IN (key(50), key(200), key(11800), key(11950))');

for my $server ($node, $standby)
{
	my $db = session($server);

	for my $condition (@conditions)
	{
		for my $order (qw(ASC DESC))
		{
			my $name = $server->name . ": $condition, $order";
			my $query = "SELECT i FROM %s WHERE $condition ORDER BY k $order";

			index_agrees($db, sprintf($query, 'killidx'), $name, 'index');
			answer($db, 'index', sprintf $query, 'btree');
			cmp_ok(
				buffers($db, 'index', sprintf $query, 'killidx'), '<=',
				buffers($db, 'index', sprintf $query, 'btree') + 4,
				"$name costs no more than with btree");
		}
	}
}

# One of these ranges begins exactly where a summarised leaf does.
for my $order (qw(ASC DESC))
{
	index_agrees(
		$node, qq{
		SELECT n, i FROM generate_series(200, 240) n, LATERAL (
			SELECT i FROM killidx WHERE k BETWEEN key(n) AND key(n + 60) ORDER BY k $order OFFSET 0) s},
		"ranges that end at every place on a leaf, $order", 'index');
}

# A skip scan crosses summarised leaves, and so moves its position to separators
# that have fewer columns than its own key.
sql(
	$node, q{
	CREATE TABLE pairs (pad text, a int, note text, b int);
	INSERT INTO pairs SELECT key(i / 40), i / 8, key(i), i % 3 FROM generate_series(1, 600) i;
	CREATE INDEX pairs_key ON pairs USING killidx (pad, a, note, b);
	DELETE FROM pairs WHERE a % 20 > 0});
answer($node, 'index', 'SELECT sum(b) FROM pairs WHERE pad > key(-1)') for 1 .. 3;
for my $condition ('b = 2', 'note = key(300)', 'pad = key(7) AND b = 2', 'a IN (3, 40, 41) AND b > 0')
{
	index_agrees($node, "SELECT a, note FROM pairs WHERE $condition ORDER BY pad, a, note, b",
		"a skip scan for $condition", 'index');
}

# Nearly every row has its own value in the column that a skip scan steps through.
# These scans come to the run from live rows, and so by way of a summarised leaf.
sql(
	$node, q{
	CREATE TABLE dense AS SELECT i % 2 AS g, i / 4 AS a, i FROM generate_series(1, 100000) i;
	CREATE INDEX ON dense USING killidx (g, a, i);
	DELETE FROM dense WHERE i BETWEEN 101 AND 99900});
answer($node, 'index', 'SELECT sum(i) FROM dense WHERE g >= 0') for 1 .. 6;
for my $condition ('i = 99951', 'i > 50', 'g = 1 AND i IN (7, 99951)', 'g IN (0, 1) AND i < 99951')
{
	for my $order (qw(ASC DESC))
	{
		my $query = "SELECT * FROM dense WHERE $condition ORDER BY g $order, a $order, i $order";

		index_agrees($node, $query, "a dense skip scan for $condition, $order", 'index');
		cmp_ok(buffers($node, 'index', $query), '<', 40, 'it passes the run');
	}
}

# A descent that begins inside the run must not skip for a snapshot that sees it.
is(answer($old, 'index', "SELECT count(i) FROM killidx WHERE k BETWEEN key(5000) AND key(7000)"),
	2001, 'the old snapshot skips nothing');

# These keys lie on four leaves at most, and at least one range is far from the end of
# its leaves' parent.
for my $first (3000, 3100)
{
	my $db = session($node);
	my $locks = "SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND locktype = 'page'"
	  . ' AND pid = pg_backend_pid()';

	sql($db, 'BEGIN ISOLATION LEVEL SERIALIZABLE');
	answer($db, 'index', "SELECT i FROM killidx WHERE k BETWEEN key($first) AND key($first + 45)");
	like(sql($db, "$locks; ROLLBACK"), qr/\A[34]\z/, "a range from $first locks its own leaves");
}

# A skip scan reads one key of each group, and so locks few of the summarised leaves.
sql(
	$node, q{
	CREATE TABLE groups AS SELECT g, key(i) COLLATE "C" AS k, i
	FROM generate_series(1, 2) g, generate_series(1, 1000) i;
	CREATE INDEX ON groups USING killidx (g, k);
	DELETE FROM groups});
answer($node, 'index', 'SELECT sum(i) FROM groups WHERE g > 0') for 1 .. 3;
{
	my $db = session($node);

	sql($db, 'BEGIN ISOLATION LEVEL SERIALIZABLE');
	answer($db, 'index', 'SELECT i FROM groups WHERE k = key(500)');
	is( sql(
			$db, q{
			SELECT locktype, count(*) < 10 FROM pg_locks
			WHERE mode = 'SIReadLock' AND pid = pg_backend_pid() GROUP BY 1; ROLLBACK}),
		'page|t',
		'a skip scan locks nothing between its matches');
}

# Two transactions read deleted keys, and each inserts one row.
sub both_commit
{
	my ($reads, $inserts) = @_;
	my @sessions = map { session($node) } 0, 1;
	my $errors = '';

	for my $i (0, 1)
	{
		sql($sessions[$i], 'BEGIN ISOLATION LEVEL SERIALIZABLE');
		answer($sessions[$i], 'index', "SELECT i FROM killidx WHERE $reads->[$i]");
	}
	$errors .= ($sessions[$_]->attempt("INSERT INTO killidx VALUES (key($inserts->[$_]), 0)"))[1]
	  for 0, 1;
	$errors .= ($_->attempt('COMMIT'))[1] for @sessions;
	die "$errors\n" if $errors ne '' && $errors !~ /could not serialize/;
	return $errors eq '';
}

ok(both_commit([ 'k = key(200)', 'k = key(300)' ], [ 9000, 9100 ]), 'lookups lock their leaves only');
ok( both_commit(
		[ map { "k BETWEEN key($_) AND key($_ + 100) ORDER BY k DESC" } 7000, 8000 ],
		[ 1000, 1100 ]),
	'so do backward scans');
ok( both_commit(
		[ 'k IN (key(2000), key(4000))', 'k IN (key(2100), key(4100))' ], [ 3000, 3100 ]),
	'arrays lock nothing between their elements');
ok( both_commit(
		[ 'k BETWEEN key(5000) AND key(5440)', 'k BETWEEN key(5500) AND key(5940)' ],
		[ 6500, 6600 ]),
	'ranges lock nothing outside them');
ok( !both_commit(
		[ 'k BETWEEN key(5000) AND key(5440)', 'k BETWEEN key(5500) AND key(5940)' ],
		[ 5700, 5200 ]),
	'an insert into a skipped range conflicts');
ok( !both_commit(
		[ 'k BETWEEN key(9200) AND key(11800)', 'k BETWEEN key(9200) AND key(11800)' ],
		[ 10_500, 11_200 ]),
	'also where whole subtrees were skipped');

done_testing();
