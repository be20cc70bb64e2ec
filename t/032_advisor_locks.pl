# The advisor beside an old snapshot, and while the tables that it lists are locked.
use strict;
use warnings;

use Killidx::Switch;
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $db = session($node);
my $other = session($node);
my $LIST = q{
	SELECT index, round(wasted_reads, -3), cardinality(commands) FROM killidx_candidates};

sql(
	$db, q{
	CREATE TABLE orders (id int PRIMARY KEY, open boolean);
	INSERT INTO orders SELECT n, n > 97000 FROM generate_series(1, 100000) n;
	CREATE INDEX orders_open ON orders (id) WHERE open;
	CREATE TABLE parts (id int) PARTITION BY HASH (id);
	CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX parts_abs ON parts (abs(id));
	INSERT INTO parts SELECT generate_series(1, 2000);
	VACUUM ANALYZE});
sql($other, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql(
	$db, using('only') . q{
	UPDATE orders SET open = false WHERE id BETWEEN 97001 AND 99990;
	DELETE FROM parts WHERE id < 2000;
	DO $$ BEGIN
		FOR n IN 1..100 LOOP
			PERFORM id FROM orders WHERE open ORDER BY id LIMIT 1;
			PERFORM id FROM parts ORDER BY abs(id) LIMIT 1;
		END LOOP;
	END $$;
	RESET ALL;
	SELECT pg_stat_force_next_flush()});

my $listed = "orders_open|299000|3\nparts_abs|200000|5";
is(sql($db, $LIST), $listed, 'the indexes whose readers pay, the worst first');

sql($other, 'COMMIT; BEGIN; LOCK orders, parts');
is(sql($db, $LIST), $listed, 'it waits for no lock');
sql($other, 'COMMIT');

sql($db, 'VACUUM ANALYZE');
is(sql($db, $LIST), $listed, 'VACUUM does not make it forget');

sql($db, 'CREATE INDEX ON orders USING killidx (id) WHERE open');
sql($other, 'BEGIN; LOCK orders');
is(sql($db, $LIST), 'parts_abs|200000|5', 'an index that has its killidx is not listed');
sql($other, 'COMMIT');

# The copy that a switch is building is no leftover, even to a role that cannot see the build.
my $LEFTOVERS = 'SET ROLE anybody; SELECT index FROM killidx_candidates WHERE wasted_reads = 0; RESET ROLE';
my $builder = session($node);
sql($db, 'CREATE ROLE anybody');
sql($other, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$builder->start((switch_commands($db, 'orders_pkey', 'killidx'))[0]);
wait_for_lock($other, $builder);
is(sql($db, $LEFTOVERS), '', 'a build that is under way is not listed');
sql($db, 'SELECT pg_cancel_backend(' . $builder->pid . ')');
$builder->outcome;
is(sql($db, $LEFTOVERS), 'orders_pkey_killidx', 'one that has failed is');

done_testing();
