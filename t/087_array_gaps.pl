# An array that merely looks like one that carries a row comparison is an array.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $db = session(start_node('primary'));

# intarray shrinks an array in place, which leaves its null bitmap as a gap.
sql($db, <<~'SQL');
	CREATE EXTENSION intarray;
	CREATE TABLE t AS SELECT n AS a, n AS b FROM generate_series(1, 2000) n;
	CREATE INDEX ON t USING killidx (a, b);
	CREATE TABLE arrays AS SELECT n, array_fill(1990, ARRAY[n - 1]) || NULL::int AS v
	FROM generate_series(20, 300, 20) n;
	UPDATE arrays SET v[n] = 1990;
	SQL
is(answer($db, 'bitmap', 'SELECT count(*) FROM t WHERE (a, b) > (1990, 1990)'), 10, 'a row comparison');
is( answer($db, 'bitmap',
		'SELECT DISTINCT (SELECT count(*) FROM t WHERE a >= ANY (uniq(v))) FROM arrays'),
	11, 'and then arrays with gaps of many sizes');

done_testing();
