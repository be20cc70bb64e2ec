# Upkeep needs no room in the lock table, and keeps no pin.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $db = session($node);

# A bitmap scan over scattered rows wants a heavyweight lock, to hold VACUUM off.
my $count = 'SELECT count(*) FROM scattered WHERE k >= 0';
my $hoarder = session($node);
sql(
	$db, q{
	CREATE TABLE scattered (k integer) WITH (fillfactor = 10);
	INSERT INTO scattered SELECT i * 7919 % 4000 FROM generate_series(1, 4000) i;
	CREATE INDEX ON scattered USING killidx (k);
	DELETE FROM scattered WHERE k % 10 > 0;
	SET killidx.stop_action = error; SET killidx.stop_at = 'postponed-before-marks'});
like(($hoarder->attempt('SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 1000000) n'))[1],
	qr/out of shared memory/, 'the lock table is full');
is(answer($db, 'bitmap', $count), 400, 'a bitmap scan does without its lock');
sql($hoarder, 'SELECT pg_advisory_unlock_all()');
like(($db->attempt($count))[1], qr/injected failure/, 'a later scan does the upkeep');

# A cursor has passed a run of deleted rows, for which it read the visibility map.
# From version 19 on, the executor has a pin of its own on that map.
my $map_pins = $node->pg_version->major >= 19 ? 1 : 0;
sql($node, 'CREATE EXTENSION pg_buffercache');
for my $kind (qw(index bitmap))
{
	my $cursor = session($node);
	my $query = 'SELECT v FROM queue WHERE id > 0';

	sql(
		$node, q{
		CREATE TABLE queue AS SELECT generate_series(1, 2000) AS id, 1 AS v;
		CREATE INDEX queue_id ON queue USING killidx (id);
		VACUUM queue;
		DELETE FROM queue WHERE id + 0 <= 1000});
	sql($cursor, using($kind) . "BEGIN; DECLARE c CURSOR FOR $query; FETCH c");
	is( sql(
			$node, q{
			SELECT DISTINCT relname, relforknumber FROM pg_buffercache JOIN pg_class USING (relfilenode)
			WHERE relname LIKE 'queue%' AND pinning_backends > (relforknumber = 2)::int * } . $map_pins),
		'queue|0',
		"$kind scan: only the executor's heap pages stay pinned");
	cmp_ok(stat_of($node, 'queue_id', 'entries'), '<', 1500, "$kind scan: it did upkeep");
	sql($cursor, 'COMMIT; DROP TABLE queue');
}

done_testing();
