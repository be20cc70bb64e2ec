# A page gains usage count even when a backend remembers its buffer.  Otherwise the
# pages that are read most would be evicted as soon as any other.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');
sql(
	$node, q{
	CREATE EXTENSION pg_buffercache;
	CREATE TABLE t AS SELECT generate_series(1, 10000) AS k, 1 AS v;
	CREATE INDEX t_k ON t USING killidx (k);
	VACUUM ANALYZE t});

# The first blocks are left out, since setting up a scan reads them too.
sub lowest_usage_count
{
	my ($relation) = @_;
	return sql(
		$node, qq{
		SELECT min(usagecount) FROM pg_buffercache
		WHERE relfilenode = pg_relation_filenode('$relation') AND relforknumber = 0
			AND relblocknumber > 2});
}

# Runs a query five times, and returns a relation's lowest count after each.
sub counts_after
{
	my ($db, $query, $relation) = @_;
	my @counts;

	for (1 .. 5)
	{
		answer($db, 'index', $query);
		push @counts, lowest_usage_count($relation);
	}
	return "@counts";
}

sub reaches
{
	my ($db, $query, $point) = @_;
	my (undef, $error) =
	  $db->attempt("SET killidx.stop_action = error; SET killidx.stop_at = '$point'; $query");

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($error, qr/injected failure/, "that query comes to $point");
}

# Lookups on the first leaf, which is block 2, earn a copy of the root.
$node->restart;
my $db = session($node);
my $lookup = 'SELECT v FROM t WHERE k = 5000';
sql($db, using('index') . 'SELECT sum((SELECT v FROM t WHERE k = n)) FROM generate_series(1, 200) n');
is(counts_after($db, $lookup, 't_k'),
	'1 2 3 4 5', 'a leaf that is found through a copy of its parent');
reaches($db, $lookup, 'descend-through-copies');

$node->restart;
$db = session($node);
my $scan = 'SELECT v FROM t ORDER BY k';
is(counts_after($db, $scan, 't'),
	'1 2 3 4 5', 'the heap pages of a page scan');
reaches($db, $scan, 'page-group');

done_testing();
