# The cleaner's VACUUM is in nobody's way.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_vacuuming_node('vacuum_yields', <<~'CONF');
	autovacuum_vacuum_cost_delay = 0
	deadlock_timeout = 1h
	CONF
my $db = session($node);

# Returns once a VACUUM has begun that the table's options stretch to many minutes.
sub start_slow_vacuum
{
	my ($session, $table) = @_;

	sql($session, qq{
		CREATE UNLOGGED TABLE $table (id int, padding char(300)) WITH (fillfactor = 10,
			autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
		INSERT INTO $table SELECT generate_series(1, 3000), '';
		CREATE INDEX ON $table USING killidx (id);
		DELETE FROM $table});
	return wait_until($db,
		'SELECT count(*) = 1 ' . vacuum_of($table) . " AND wait_event = 'VacuumDelay'");
}

start_slow_vacuum($db, 'slow');
my $pid = sql($db, 'SELECT pid ' . vacuum_of('slow'));
make_table($db, 'other', 5000);
sql($db, 'DELETE FROM other WHERE id % 2 = 0');
wait_for_vacuums($db, 'other', 1);
sql($db, 'CREATE INDEX CONCURRENTLY ON other (id)');
is(sql($db, 'SELECT pid ' . vacuum_of('slow')),
	$pid, 'a slow VACUUM holds up neither another nor a concurrent build');

# The server signals only autovacuum, and only after deadlock_timeout.  So nothing
# here can come from it, and no command can cancel itself.
my $waited = 1000;
for (1 .. 3)
{
	wait_until($db, 'SELECT count(*) = 1 ' . vacuum_of('slow'));
	my $milliseconds = sql($db, q{
		BEGIN; LOCK slow IN SHARE UPDATE EXCLUSIVE MODE;
		SELECT 1000 * extract(epoch FROM clock_timestamp() - now()); COMMIT});
	$waited = $milliseconds if $milliseconds < $waited;
	last if $waited < 100;
}
cmp_ok($waited, '<', 100, 'a command that waits for the table gets it at once');
is(sql($db, 'SELECT ' . vacuums_of('slow')), 0, 'since the VACUUM is cancelled');

sql($db, 'ALTER TABLE slow RESET (autovacuum_vacuum_cost_delay)');
wait_for_vacuums($db, 'slow', 1);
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

sql($db, 'DROP TABLE stopped');
set_setting($node, 'killidx.cleaner_vacuum', 'on');

start_slow_vacuum($db, 'last');
$db->quit;
ok($node->stop('smart'), 'the server shuts down');

done_testing();
