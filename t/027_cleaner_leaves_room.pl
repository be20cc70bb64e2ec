# The cleaner leaves room for pg_upgrade and for other work, and leaves no VACUUM
# running that nobody could stop.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_vacuuming_node('leaves_room', '');
my $db = session($node);
my $vacuums = vacuum_of('slow');

# A table of which VACUUM reads about 100 pages a second.
sub make_slow_table
{
	my ($session, $rows) = @_;

	return sql($session, qq{
		CREATE UNLOGGED TABLE slow (id int, padding char(300)) WITH (fillfactor = 30,
			autovacuum_vacuum_cost_delay = 2, autovacuum_vacuum_cost_limit = 1);
		INSERT INTO slow SELECT generate_series(1, $rows), '';
		CREATE INDEX ON slow USING killidx (id)});
}

for my $table (qw(pending direct))
{
	make_table($db, $table, 2000);
	sql($db, "CREATE INDEX ${table}_gin ON $table USING gin ((ARRAY[id]))");
}
sql($db, 'ALTER INDEX direct_gin SET (fastupdate = off)');
sql($db, 'DELETE FROM pending; DELETE FROM direct');
wait_for_vacuums($db, 'direct', 1);
wait_for_rest($db);
is(sql($db, 'SELECT ' . vacuums_of('pending')), 0, 'a pending list is left to autovacuum');

# This VACUUM takes two seconds or more, of which a minute's credit covers one and a half.
make_slow_table($db, 2000);
sql($db, 'ALTER TABLE slow SET (autovacuum_vacuum_cost_delay = 4, autovacuum_vacuum_threshold = 5000)');
sql($db, 'DELETE FROM slow WHERE id <= 1000');
wait_for_vacuums($db, 'slow', 1);
sql($db, 'DELETE FROM slow');
wait_until($db, "SELECT entries = 0 FROM killidx_stats('slow_id_idx')");
sql($db, 'SELECT pg_sleep(2)');
is(sql($db, 'SELECT ' . vacuums_of('slow') . " + count(*) $vacuums"),
	1, 'after a long VACUUM, the table stays unlocked for much longer');
sql($db, 'DROP TABLE slow');

# At this share, a worker rests for seconds after vacuuming this table.
sql($db, q{
	CREATE UNLOGGED TABLE large AS SELECT generate_series(1, 500000) AS id;
	ALTER TABLE large SET (autovacuum_vacuum_cost_delay = 10);
	CREATE INDEX ON large USING killidx (id) WHERE id < 100;
	CREATE INDEX ON large (hashint4(id));
	DELETE FROM large WHERE id % 10 = 0});
wait_until($db, 'SELECT count(*) = 1 ' . vacuum_of('large'));
my $worker = sql($db, 'SELECT pid ' . vacuum_of('large'));
set_setting($node, 'killidx.cleaner_share', 1);
wait_for_vacuums($db, 'large', 1);
sql($db, 'DROP TABLE large; SELECT pg_sleep(2)');
is(sql($db, 'SELECT state ' . workers_where("pid = $worker")), 'idle',
	'a worker rests after a VACUUM to keep within its share');
set_setting($node, 'killidx.cleaner_share', 100);
wait_for_rest($db);

# Each VACUUM of these waits five seconds for the lock that truncation needs.
set_setting($node, 'killidx.cleaner_share', 10);
my $reader = session($node);
make_table($db, $_, 30000) for qw(read_1 read_2 read_3);
make_table($db, 'other', 2000);
sql($reader, 'BEGIN; LOCK read_1, read_2, read_3 IN ACCESS SHARE MODE');
sql($db, 'DELETE FROM read_1; DELETE FROM read_2; DELETE FROM read_3');
wait_until($db, 'SELECT count(*) = 2 ' . workers_where("wait_event = 'VacuumTruncate'"));
sql($db, "DELETE FROM other; SET statement_timeout = '20s'");
is(($db->attempt('DO $$ BEGIN WHILE ' . vacuums_of('other') . ' = 0 LOOP PERFORM pg_sleep(0.05); COMMIT; END LOOP; END $$'))[1],
	'', 'truncations that wait keep no other table waiting');
$reader->quit;
set_setting($node, 'killidx.cleaner_share', 100);

sql($db, 'CREATE DATABASE doomed');
my $doomed = session($node, 'doomed');
sql($doomed, 'CREATE EXTENSION killidx');
make_slow_table($doomed, 30000);
sql($doomed, 'DELETE FROM slow');
$doomed->quit;
wait_until($db, "SELECT count(*) = 1 $vacuums AND datname = 'doomed'");
sql($db, q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
	WHERE backend_type = 'killidx launcher'});
sql($db, "SET statement_timeout = '20s'");
is(($db->attempt('DROP DATABASE doomed'))[1], '', 'a VACUUM ends with its launcher');
$db->quit;

# pg_upgrade starts both servers with -b, and relies on their changing nothing.
$node->stop;
$node->append_conf('postgresql.conf', 'log_min_messages = debug1');
for my $case ([ '', 1, 'a server has a launcher' ], [ '-b', 0, 'but not under pg_upgrade' ])
{
	my ($option, $expected, $name) = @{$case};
	my $log = $node->logfile . $option . '.start';
	my @pg_ctl = ($node->installed_command('pg_ctl'), '-D', $node->data_dir, '-l', $log);

	system_or_bail(@pg_ctl, '-o', $option, 'start');
	system_or_bail(@pg_ctl, 'stop');
	is(0 + (slurp_file($log) =~ /registering background worker "killidx launcher"/), $expected, $name);
}

done_testing();
