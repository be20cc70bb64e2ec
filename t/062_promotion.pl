# A snapshot that has lived through a promotion keeps the rows that the old
# primary marked dead, whatever reads or rewrites the table.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $primary = start_node('primary', conf => 'killidx.reclaim = off');
sql(
	$primary, q{
	CREATE TABLE t (id int) WITH (fillfactor = 50);
	INSERT INTO t SELECT generate_series(1, 2000);
	CREATE INDEX t_id ON t USING killidx (id)});
my $standby = start_standby($primary, 'standby');
catch_up($primary, $standby);

my $old = session($standby);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($primary, 'DELETE FROM t WHERE id + 0 <= 100');
catch_up($primary, $standby);

# A scan on the standby must not try to mark the entries.
is( answer($standby, 'index', 'SELECT count(*) FROM t WHERE id > 0'),
	1900, 'a standby reads past deleted rows');
is(sql($standby, using('index') . 'BEGIN; SAVEPOINT s; SELECT count(*) FROM t WHERE id > 0'),
	1900, 'in a subtransaction too');

answer($primary, 'index', 'SELECT count(*) FROM t WHERE id > 0') for 1, 2;
is(stat_of($primary, 't_id', 'dead_entries'), 100, 'the primary marks them dead');
catch_up($primary, $standby);

$standby->promote;
sql($standby, 'CLUSTER t USING t_id');
is(answer($old, 'seq', 'SELECT count(*) FROM t'), 2000, 'CLUSTER keeps them for the old snapshot');
is(answer($standby, 'index', 'SELECT count(*) FROM t WHERE id > 0'), 1900, 'and from new ones');

done_testing();
