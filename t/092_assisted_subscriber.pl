# Assisted keys in a subscriber's apply worker, with nothing preloaded.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $UPDATE = 'UPDATE t SET n = n + 1 WHERE k = 1';

my $publisher = start_node('publisher', conf => 'wal_level = logical');
my $node = start_node('subscriber', conf => 'wal_retrieve_retry_interval = 100ms');
my $connection = $publisher->connstr . ' dbname=postgres';

sql(
	$publisher, q{
	CREATE TABLE t (k int PRIMARY KEY, n int);
	INSERT INTO t VALUES (1, 0), (2, 0), (3, 0);
	CREATE TABLE hot (k int PRIMARY KEY, n int);
	INSERT INTO hot VALUES (1, 0);
	CREATE PUBLICATION everything FOR ALL TABLES});
create_hot_table($node);
sql(
	$node, qq{
	CREATE EXTENSION amcheck;
	CREATE TABLE hot (k int PRIMARY KEY, n int) PARTITION BY HASH (k);
	CREATE TABLE part PARTITION OF hot FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX ON hot USING killidx (k);
	INSERT INTO hot VALUES (1, 0);
	CREATE FUNCTION lowest() RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 0; END';
	CREATE UNIQUE INDEX ON part ((k + lowest())) WHERE k >= lowest();
	CREATE INDEX ON part USING killidx ((k + lowest())) WHERE k >= lowest();
	CREATE ROLE applier SUPERUSER LOGIN;
	ALTER ROLE applier SET log_min_messages = debug2;
	SET ROLE applier;
	CREATE SUBSCRIPTION copy CONNECTION '$connection' PUBLICATION everything
		WITH (copy_data = false, disable_on_error = true)});
hold_horizon($node);

# Publishes statements.  Returns how many rows the killidx found for the worker, and
# how many checks it spared it.
sub apply
{
	my ($sql) = @_;
	my $offset = -s $node->logfile;

	sql($publisher, $sql);
	$publisher->wait_for_catchup('copy');
	my $log = slurp_file($node->logfile, $offset);
	return join ' ', map { scalar(() = $log =~ /DEBUG: +killidx $_/g) } qw(found spared);
}

apply($UPDATE);
is(apply("$UPDATE;" x 20), '20 20', 'lookups and updates are assisted');
is(apply('UPDATE t SET k = 4 WHERE k = 3; DELETE FROM t WHERE k = 2'), '2 0', 'a new key is checked');
is(sql($node, 'TABLE t ORDER BY k'), "1|21\n4|0", 'the rows are right');

# HOT updates never call the killidx.
my $HOT = 'UPDATE hot SET n = n + 1;';
apply($HOT x 300);
like(apply($HOT x 10), qr/^10 /, 'so are lookups in a partition');
sql($node, 'VACUUM ANALYZE hot');
apply($HOT);
like(apply($HOT x 10), qr/^10 /, 'and again soon after an invalidation');

# Here the worker pairs indexes whose expressions it has not yet prepared.
sql($node, 'ALTER TABLE part SET (fillfactor = 90); REINDEX TABLE part');
apply($UPDATE);
like(apply($HOT), qr/^1 /, 'pairing at commit runs no function, for which it has no snapshot');
is(sql($node, 'TABLE hot'), '1|322', 'no update is lost');

# From 18 on, the worker inserts a duplicate's entry and then scans for its rival.
# The scan has read the rival's entry when an assisted update replaces that row.
SKIP:
{
	skip 'the worker has the btree check its inserts', 5 if $node->pg_version < 18;

	my $gate = session($node);
	my $local = watched_session($node);

	my $restart_and_stop = sub {
		my ($sql) = @_;

		sql($node, 'ALTER SUBSCRIPTION copy DISABLE');
		wait_until($node, 'SELECT count(pid) = 0 FROM pg_stat_subscription');
		sql($gate, 'SELECT pg_advisory_lock(1)');
		sql($publisher, $sql);
		sql($node, 'ALTER SUBSCRIPTION copy ENABLE');
		wait_until($node, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'advisory'");
	};

	# Here the rival goes, and the worker's hit follows a dead entry in the btree.
	sql(
		$node, q{
		ALTER ROLE applier SET killidx.stop_at = 'assist-before-fetch';
		BEGIN; INSERT INTO t VALUES (5, 0); ROLLBACK});
	sql($gate, 'BEGIN; INSERT INTO t VALUES (5, 0)');
	$restart_and_stop->('INSERT INTO t VALUES (5, 50)');
	sql($gate, 'ROLLBACK; SELECT pg_advisory_unlock(1)');
	$publisher->wait_for_catchup('copy');
	is(sql($node, 'SELECT n FROM t WHERE k = 5'), 50, 'a conflict that goes away is no error');
	is(traced($local, 'INSERT INTO t VALUES (5)'),
		'duplicate key value violates unique constraint "t_key"',
		"and the row's entry stays live");

	sql(
		$node, q{
		ALTER ROLE applier SET killidx.assist_keys = off;
		INSERT INTO t VALUES (6, 0)});
	$restart_and_stop->('INSERT INTO t VALUES (6, 60)');
	is(traced($local, 'UPDATE t SET n = 1 WHERE k = 6'), 'spared', 'an update makes no check');
	sql($gate, 'SELECT pg_advisory_unlock(1)');
	wait_until($node, 'SELECT NOT subenabled OR EXISTS (SELECT FROM t WHERE n = 60) FROM pg_subscription');
	like(
		slurp_file($node->logfile),
		qr/Key \(k\)=\(6\) already exists/,
		'a worker that does not assist still finds the duplicate');
	key_is_sound($node, 'which is not kept');
}

done_testing();
