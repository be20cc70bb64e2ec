# The cleaner's VACUUM is in nobody's way.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_vacuuming_node('vacuum_yields', <<~'CONF');
	autovacuum_vacuum_cost_delay = 0
	deadlock_timeout = 100ms
	CONF
my $db = session($node);

sub vacuum_of
{
	my ($table) = @_;
	return qq{FROM pg_stat_activity
		WHERE backend_type = 'killidx vacuum' AND query = 'killidx: VACUUM public.$table'};
}

# Returns once a VACUUM has begun that the table's options stretch to a minute.
sub start_slow_vacuum
{
	my ($session, $table) = @_;

	sql($session, qq{
		CREATE UNLOGGED TABLE $table (id int, padding char(300)) WITH (fillfactor = 10,
			autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
		INSERT INTO $table SELECT generate_series(1, 8000), '';
		CREATE INDEX ON $table USING killidx (id);
		DELETE FROM $table});
	return wait_until($db,
		'SELECT count(*) = 1 ' . vacuum_of($table) . " AND wait_event = 'VacuumDelay'");
}

# One test: the statements succeed, and the table's VACUUM has not finished.
sub cancels
{
	my ($table, $sql) = @_;
	my (undef, $errors) = $db->attempt("SET lock_timeout = '20s'; $sql");

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($errors . sql($db, 'SELECT ' . vacuums_of($table)), '0', $sql);
}

start_slow_vacuum($db, 'slow');
my $pid = sql($db, 'SELECT pid ' . vacuum_of('slow'));
make_table($db, 'other', 5000);
sql($db, 'DELETE FROM other WHERE id % 2 = 0');
wait_until($db, 'SELECT ' . vacuums_of('other') . ' = 1');
sql($db, 'CREATE INDEX CONCURRENTLY ON other (id)');
is(sql($db, 'SELECT pid ' . vacuum_of('slow')),
	$pid, 'a slow VACUUM holds up neither another nor a concurrent build');

cancels('slow', 'ALTER TABLE slow RESET (autovacuum_vacuum_cost_delay)');
wait_until($db, 'SELECT ' . vacuums_of('slow') . ' = 1');
like(PostgreSQL::Test::Utils::slurp_file($node->logfile),
	qr/canceling killidx vacuum task\n.*killidx vacuum of table public\.slow/s,
	'the cancelled run is logged, and tried again');
is(complaints($node), '', 'with no error');

sql($db, 'CREATE ROLE keeper; CREATE DATABASE doomed OWNER keeper');
my $doomed = session($node, 'doomed');
sql($doomed, 'CREATE EXTENSION killidx');
start_slow_vacuum($doomed, 'theirs');
$doomed->quit;
wait_until($db, "SELECT count(*) = 0 FROM pg_stat_activity
	WHERE datname = 'doomed' AND backend_type = 'client backend'");
my (undef, $errors) =
  $db->attempt('SET ROLE keeper; DROP DATABASE doomed WITH (FORCE); RESET ROLE');
is($errors, '', 'its owner can drop the database');

start_slow_vacuum($db, 'stopped');
set_setting($node, 'killidx.cleaner_vacuum', 'off');
wait_until($db, 'SELECT count(*) = 0 ' . vacuum_of('stopped'));
is(sql($db, 'SELECT ' . vacuums_of('stopped')), 0, 'the off switch ends a running VACUUM');

# Only the share slows this one down.
sql($db, q{
	DROP TABLE stopped;
	CREATE UNLOGGED TABLE large AS SELECT generate_series(1, 500000) AS id;
	CREATE INDEX ON large USING killidx (id) WHERE id < 100;
	CREATE INDEX ON large (hashint4(id));
	DELETE FROM large WHERE id % 10 = 0});
wait_for_rest($db);
set_setting($node, 'killidx.cleaner_share', 1);
set_setting($node, 'killidx.cleaner_vacuum', 'on');
wait_until($db, 'SELECT count(*) = 1 ' . vacuum_of('large') . " AND wait_event = 'VacuumDelay'");
my $resting = grep {
	sql($db, 'SELECT pg_sleep(0.013)');
	sql($db, 'SELECT count(*) ' . vacuum_of('large') . " AND wait_event = 'VacuumDelay'");
} 1 .. 50;
cmp_ok($resting, '>=', 35, 'at a low share VACUUM mostly rests');
set_setting($node, 'killidx.cleaner_share', 100);
wait_until($db, 'SELECT ' . vacuums_of('large') . ' = 1');

start_slow_vacuum($db, 'last');
$db->quit;
ok($node->stop('smart'), 'the server shuts down');

done_testing();
