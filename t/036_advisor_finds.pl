# The advisor finds harm that the counters of dead entries barely show, and passes over
# the same work where no old transaction makes it dear.  Nothing forces a plan.
use strict;
use warnings;

use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $QUERY = slurp_file(__FILE__ =~ s{t/[^/]*\z}{tools/would-it-help.sql}r);

my $primary = start_node('primary');
sql($primary, 'CREATE ROLE anybody LOGIN; CREATE DATABASE bare');
my $db = session($primary);
my $old = session($primary);

sub listed
{
	my ($on) = @_;

	sql($on, 'SELECT pg_stat_force_next_flush()');
	return sql($on, q{SELECT string_agg(index::text, ' ' ORDER BY index::text) FROM killidx_candidates});
}

# Makes the tables, and then runs the work, beside an old snapshot if there is one.
sub try_both
{
	my ($name, $tables, $work, $expected) = @_;

	for my $beside (0, 1)
	{
		sql($db, "DROP TABLE IF EXISTS t; $tables; VACUUM ANALYZE t");
		sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') if $beside;
		sql($db, $work);
		is(listed($db), $beside ? $expected : '',
			"$name, " . ($beside ? 'beside an old snapshot' : 'calm'));
	}
	is(sql($db, $QUERY) =~ s/\|.*//r, $expected, "$name: the query on its own agrees");
	$db->attempt(q{
		SELECT unnest(killidx_switch_commands(index, 'killidx', blocking => true))
		FROM killidx_candidates \gexec});
	is(listed($db), '', "$name: the commands end the advice");
	sql($old, 'COMMIT');
	return;
}

sub repeatedly
{
	my ($times, $statement) = @_;
	return "DO \$\$ BEGIN FOR i IN 1..$times LOOP $statement; COMMIT; END LOOP; END \$\$";
}

try_both(
	'dead entries among index-only scans', q{
	CREATE TABLE t (id int, status text, pad char(50));
	INSERT INTO t SELECT n, CASE WHEN n > 54000 THEN 'pending' ELSE 'done' END, ''
	FROM generate_series(1, 60000) n;
	CREATE INDEX by_status ON t (status)},
	q{UPDATE t SET status = 'done' WHERE status = 'pending' AND id > 54020;} . q{
	SELECT count(*) FROM t WHERE status = 'pending';
	SELECT max(pad) FROM t WHERE status = 'pending';
	SELECT status, count(*) FROM t GROUP BY status;} x 5,
	'by_status');

try_both(
	'one hot row, with a cached plan',
	'CREATE TABLE t (id int PRIMARY KEY, n bigint, pad char(80)); INSERT INTO t VALUES (1, 0, 0)',
	repeatedly(2000, 'UPDATE t SET n = n + 1 WHERE id = 1'), 't_pkey');

try_both(
	'upserts',
	'CREATE TABLE t (id int PRIMARY KEY, n bigint, pad char(80))',
	repeatedly(4000,
		'INSERT INTO t VALUES (i % 20, 0, 0) ON CONFLICT (id) DO UPDATE SET n = t.n + 1'),
	't_pkey');

# Only a standby reads.  It also reads live rows by index-only scans and by lookups.
sql(
	$db, q{
	DROP TABLE t;
	CREATE TABLE jobs AS SELECT n AS id, n AS other FROM generate_series(1, 20000) n;
	CREATE TABLE calm AS TABLE jobs;
	ALTER TABLE jobs ADD PRIMARY KEY (id);
	CREATE INDEX ON calm (id);
	VACUUM ANALYZE;
	DELETE FROM jobs WHERE other <= 5000});
my $standby = start_standby($primary, 'standby');
my $reader = session($standby);
sql(
	$reader, q{
	SELECT * FROM jobs ORDER BY id LIMIT 10;
	SELECT count(*) FROM calm WHERE id < 2000;
	SELECT * FROM calm WHERE id = 7;} x 20);
is(listed($reader), 'jobs_pkey', 'a standby lists the index that it reads');
is(listed($db), '', 'which the primary knows nothing of');
sql($db, $_) for split /\n/, sql($reader, 'SELECT unnest(commands) FROM killidx_candidates');
catch_up($primary, $standby);
is(listed($reader), '', 'its commands, run on the primary, end the advice');

# Before anything is installed.
my $bare = session($primary, 'bare');
sql(
	$bare, q{
	DROP EXTENSION IF EXISTS killidx;
	CREATE TABLE jobs AS SELECT generate_series(1, 20000) AS id;
	CREATE INDEX ready ON jobs (id);
	BEGIN;
	DELETE FROM jobs WHERE id + 0 < 15000;}
	  . 'SELECT * FROM jobs ORDER BY id LIMIT 1;' x 5
	  . 'COMMIT; SELECT pg_stat_force_next_flush()');
like(
	sql(session($primary, 'bare', 'user=anybody'), "BEGIN READ ONLY; $QUERY"),
	qr/\Aready\|jobs\|each scan reads about \d+ dead entries\|\d+\|\z/,
	'the query needs no extension and no privilege');

done_testing();
