# A page scan leaves alone a node whose function another extension has replaced, and
# finds its node at a cost that does not grow with each FETCH.
use strict;
use warnings;

use Killidx::Module qw(build_module);
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $module = build_module($node, 'count_rows');
my $db = session($node);
my $query = 'SELECT v FROM t ORDER BY k';
sql(
	$db, using('index') . q{
	CREATE TABLE t AS SELECT generate_series(1, 1000) AS k, 1 AS v;
	CREATE INDEX ON t USING killidx (k);
	SET killidx.stop_action = error; SET killidx.stop_at = 'page-group'});
like(($db->attempt($query))[1], qr/injected failure/, 'the query uses a page scan');

sql($db, "RESET killidx.stop_at; LOAD '$module'");
like(($db->attempt($query))[1], qr/counted 1000 rows/, 'the extension sees every row');
sql($db, 'SET count_rows.outermost = on');
like(($db->attempt($query))[1], qr/counted 1000 rows/, 'so it does if it wraps ExecProcNode alone');

# Each FETCH comes to a new partition, whose scan looks for its node.
my $cursor = session($node);
my $memory = q{
	SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name = 'ExecutorState'};
sql($cursor, 'CREATE TABLE p (k integer) PARTITION BY RANGE (k);'
	  . join '', map { "CREATE TABLE p$_ PARTITION OF p FOR VALUES FROM (${_}00) TO (${_}99);" } 1 .. 300);
sql(
	$cursor, using('index') . q{
	INSERT INTO p SELECT i * 100 + j FROM generate_series(1, 300) i, generate_series(1, 20) j;
	CREATE INDEX ON p USING killidx (k);
	CREATE FUNCTION page_scans() RETURNS bigint AS 'killidx', 'killidx_internal_page_scans' LANGUAGE C});
my @used = map {
	sql($cursor, "BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT k FROM p ORDER BY k; $_");
	my $bytes = sql($cursor, $memory);
	sql($cursor, 'COMMIT');
	$bytes;
} 'MOVE 6000 IN c', 'MOVE 20 IN c;' x 300;
is(sql($cursor, 'SELECT page_scans()'), 600, 'every partition has had a page scan');
cmp_ok($used[1], '<', $used[0] + 100_000, 'many fetches take the memory of one');

done_testing();
