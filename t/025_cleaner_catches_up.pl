# The cleaner makes up for work that was lost with shared memory, and lets no
# table or database wait for another's long pass.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

# There are two slots for workers.
my $node = start_vacuuming_node('catches_up', <<~'CONF');
	killidx.cleaner_vacuum = off
	max_worker_processes = 4
	CONF

make_table($node, $_, 20000) for qw(churned calm);
sql($node, 'VACUUM calm');

for my $case ([ fast => 1 ], [ immediate => 2 ])
{
	my ($mode, $remainder) = @{$case};

	set_setting($node, 'killidx.cleaner', 'off');
	sql($node, using('seq') . "DELETE FROM churned WHERE id % 7 = $remainder");
	cmp_ok(sql($node, leftovers('churned')), '>', 0, "work is pending at a stop in $mode mode");
	$node->stop($mode);
	$node->append_conf('postgresql.conf', 'killidx.cleaner = on');
	$node->start;
	gets_clean($node, 'churned', 'and is done after the restart');
}
wait_for_rest($node);
cmp_ok(blocks_read(session($node), 'calm'), '<', 10, 'a vacuumed table is not read for that');

my $standby = start_standby($node, 'standby', conf => "killidx.cleaner_vacuum = on\n");
set_setting($node, 'killidx.cleaner', 'off');
sql($node, using('seq') . 'DELETE FROM churned WHERE id % 7 = 3');
catch_up($node, $standby);
$standby->promote;
gets_clean($standby, 'churned', 'a promoted standby does what its primary left');
wait_until($standby, 'SELECT ' . vacuums_of('churned') . ' > 0');
is(dead_line_pointers(session($standby), 'churned'), 0, 'and vacuums the table');
$standby->stop;

# A pass over this table descends for 333 rows, and sleeps in each comparison.
my $db = session($node);
sql($db, 'CREATE DATABASE other');
my $other = session($node, 'other');
sql($other, 'CREATE EXTENSION killidx');
make_table($other, 'theirs', 2000);
sql($db, q{
	CREATE TABLE slowness AS SELECT 0.0 AS seconds;
	CREATE FUNCTION compare(a int, b int) RETURNS int LANGUAGE sql AS
		'SELECT btint4cmp(a, b) FROM public.slowness, pg_sleep(seconds)';
	CREATE OPERATOR CLASS slow_ops FOR TYPE int USING killidx AS
		OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
		FUNCTION 1 (int, int) compare(int, int);
	CREATE TABLE slow (id int, padding text) WITH (fillfactor = 10);
	INSERT INTO slow SELECT n, repeat('x', 500) FROM generate_series(1, 4000) n;
	CREATE INDEX ON slow USING killidx (id slow_ops) WITH (fillfactor = 10);
	UPDATE slowness SET seconds = 0.02});
sql($db, q{
	CREATE TABLE slower (LIKE slow INCLUDING ALL) WITH (fillfactor = 10);
	UPDATE slowness SET seconds = 0;
	INSERT INTO slower TABLE slow;
	UPDATE slowness SET seconds = 0.02});
sql($db, using('seq') . "DELETE FROM $_ WHERE id % 12 = 0") for qw(slow slower);
set_setting($node, 'killidx.cleaner', 'on');
wait_until($db, 'SELECT count(*) = 2 ' . workers_where("query LIKE '%public.slow%'"));

sql($db, 'DELETE FROM churned WHERE id % 7 = 4');
gets_clean($db, 'churned', 'a table is cleaned during the long passes of two others');
sql($other, 'DELETE FROM theirs WHERE id % 7 = 0');
gets_clean($other, 'theirs', 'and so is another database');
is(sql($db, activity_of('slow', 'sum(passes)')), 0, 'the long pass has not ended');
sql($db, 'UPDATE slowness SET seconds = 0');
gets_clean($db, $_, "until it can, for $_") for qw(slow slower);

done_testing();
