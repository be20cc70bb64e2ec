# The queries of docs/operations.md, and what it and docs/compatibility.md say
# about removal and about the server's own tools.
use strict;
use warnings;

use Killidx::Manual;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $VERIFY = example('operations', 'Verifying every index');
my $ALERT = example('operations', 'What to alert on');

my $primary = start_node('primary');
my $db = session($primary);
my $old = session($primary);

# The function stands in for damage: changing it makes the index wrong.
sql(
	$db, q{
	CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
	CREATE FUNCTION key_of(n integer) RETURNS integer IMMUTABLE
		LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
	CREATE SCHEMA "Odd schema";
	CREATE TABLE "Odd schema".plain (k integer PRIMARY KEY);
	CREATE INDEX "Odd index" ON "Odd schema".plain USING killidx (k);
	CREATE TABLE parted (k integer) PARTITION BY RANGE (k);
	CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
	CREATE TABLE high PARTITION OF parted DEFAULT;
	CREATE INDEX ON parted USING killidx (key_of(k));
	INSERT INTO parted SELECT generate_series(1, 200);
	CREATE UNLOGGED TABLE unlogged (k integer);
	CREATE INDEX unlogged_i ON unlogged USING killidx (k);
	CREATE TEMP TABLE mine (k integer);
	CREATE INDEX ON mine USING killidx (k)});

sub sorted_rows
{
	my ($on, $query) = @_;
	return [ sort split /\n/, sql($on, $query) ];
}

my $monitor = session($primary, 'postgres', 'user=monitor');

sub alerts_are
{
	my ($expected, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	sql($db, 'SELECT pg_stat_force_next_flush()');
	return is_deeply(sorted_rows($monitor, $ALERT), $expected, $name);
}

alerts_are([], 'no alert while all is well');

# A concurrent build waits for the old snapshot, and is then cancelled.
my $builder = session($primary);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$builder->start('CREATE INDEX CONCURRENTLY unfinished ON low USING killidx (k)');
wait_until($db,
	"SELECT count(*) = 1 FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'");
alerts_are([], 'none for a build that is under way');
sql($db, 'SELECT pg_cancel_backend(' . $builder->pid . ')');
$builder->outcome;
alerts_are(['unfinished|invalid index'], 'one for a build that failed');
sql($old, 'COMMIT');

my @logged = map { "$_|" } '"Odd schema"."Odd index"', qw(high_key_of_idx low_key_of_idx);
is_deeply(sorted_rows($primary, $VERIFY), [ @logged, 'unlogged_i|' ],
	'every valid index is verified, but for temporary ones');
is(@{ sorted_rows($monitor, $VERIFY =~ s/=> true/=> false/r) },
	4, 'a monitor may verify without the tables');

my $standby = start_standby($primary, 'standby');
is_deeply(sorted_rows($standby, $VERIFY), \@logged, 'a standby passes over unlogged ones');
$standby->stop;

sql(
	$db, q{
	CREATE OR REPLACE FUNCTION key_of(n integer) RETURNS integer IMMUTABLE
		LANGUAGE plpgsql AS 'BEGIN RETURN least(n, 150); END'});
like(($db->attempt($VERIFY))[1], qr/index "high_key_of_idx" is damaged/, 'damage is found');
SKIP:
{
	skip 'this server has no amcheck', 1
	  unless sql($db, "SELECT name FROM pg_available_extensions WHERE name = 'amcheck'");
	$primary->command_ok([qw(pg_amcheck --install-missing --heapallindexed postgres)],
		'pg_amcheck does not see it');
}
sql($db, 'DROP TABLE parted');

sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql(
	$db, q{
	CREATE TABLE queue (id integer);
	CREATE INDEX queue_order ON queue USING killidx (id);
	INSERT INTO queue SELECT generate_series(1, 110000);
	DELETE FROM queue WHERE id + 0 < 109000});
alerts_are(['queue_order|table is mostly dead rows'], 'an alert for a table that grows');
sql($db, 'SELECT FROM queue WHERE id + 0 = 1;' x 5);
alerts_are([ 'queue_order|dead rows are read sequentially', 'queue_order|table is mostly dead rows' ],
	'and another once it is read sequentially');

sql($db,
	'DROP INDEX queue_order; CREATE INDEX queue_order ON queue (id);'
	  . 'INSERT INTO queue SELECT generate_series(-20000, -1); DELETE FROM queue WHERE id + 0 < 0;'
	  . using('index')
	  . 'SELECT id FROM queue ORDER BY id LIMIT 1;' x 20);
alerts_are(['queue_order|btree should be switched'], 'and for a btree that has come back');
sql($old, 'COMMIT');
sql($db, q{SELECT unnest(commands[1:2]) FROM killidx_candidates \gexec});
is((grep { $_ eq 'queue_order_switched_out|switch is unfinished' } @{ sorted_rows($monitor, $ALERT) }),
	1, 'and for what a switch has left behind');
sql($db, 'DROP TABLE queue');

my $exported = slurp_file(__FILE__ =~ s{t/[^/]*\z}{tools/postgres-exporter.yaml}r);
ok(index($exported =~ s/\s+/ /gr, $ALERT =~ s/;\s*\z//r =~ s/\s+/ /gr) > 0,
	'the exporter has the same query');

# Removal
sql($db, 'CREATE EXTENSION citext; SELECT killidx_sync_opclasses(); DROP TABLE unlogged, mine');
like(($old->attempt('DROP EXTENSION killidx'))[1],
	qr/index "Odd schema"."Odd index" depends on/, 'DROP EXTENSION names an index that is left');
sql($old, 'DROP INDEX "Odd schema"."Odd index"');
is(($old->attempt('BEGIN; DROP EXTENSION killidx; ROLLBACK'))[1],
	'', 'killidx needs no CASCADE after a sync');
like(($old->attempt('DROP EXTENSION citext'))[1],
	qr/operator class citext_ops for access method killidx depends/, 'the other extension does');
is(sql($old, "DROP EXTENSION citext CASCADE; SELECT count(*) FROM pg_am WHERE amname = 'killidx'"),
	1, 'and that leaves killidx');

done_testing();
