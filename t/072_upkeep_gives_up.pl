# Upkeep needs no room in the lock table, keeps no pin, and is left for later when a
# scan is ended in a failed transaction.
use strict;
use warnings;

use IO::Socket::UNIX;
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $db = session($node);

sub fail_at
{
	my ($point) = @_;
	return "LOAD 'killidx'; SET killidx.stop_action = error; SET killidx.stop_at = '$point';";
}

# A bitmap scan over scattered rows wants a heavyweight lock, to hold VACUUM off.
my $count = 'SELECT count(*) FROM scattered WHERE k >= 0';
my $hoarder = session($node);
sql(
	$db, q{
	CREATE TABLE scattered (k integer) WITH (fillfactor = 10);
	INSERT INTO scattered SELECT i * 7919 % 4000 FROM generate_series(1, 4000) i;
	CREATE INDEX ON scattered USING killidx (k);
	DELETE FROM scattered WHERE k % 10 > 0;} . fail_at('deferred-before-marks'));
like(($hoarder->attempt('SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 1000000) n'))[1],
	qr/out of shared memory/, 'the lock table is full');
is(answer($db, 'bitmap', $count), 400, 'a bitmap scan does without its lock');
sql($hoarder, 'SELECT pg_advisory_unlock_all()');
like(($db->attempt($count))[1], qr/injected failure/, 'a later scan does the upkeep');

# A cursor has passed a run of deleted rows, for which it read the visibility map.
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
			WHERE relname LIKE 'queue%' AND pinning_backends > 0}),
		'queue|0',
		"$kind scan: only the executor's heap pages stay pinned");
	cmp_ok(stat_of($node, 'queue_id', 'entries'), '<', 1500, "$kind scan: it did upkeep");
	sql($cursor, 'COMMIT; DROP TABLE queue');
}

# Drivers can leave the unnamed portal suspended, which psql cannot.  So this sends
# the protocol's messages itself, and returns the errors that come back.
sub errors_from
{
	my (@messages) = @_;
	my $socket = IO::Socket::UNIX->new(Peer => $node->host . '/.s.PGSQL.' . $node->port)
	  or die "cannot connect: $!\n";
	my $startup = pack 'N (Z*)*', 3 << 16,
	  user => sql($db, 'SELECT current_user'),
	  database => 'postgres', '';

	print {$socket} map { pack 'a* N a*', $_->[0], 4 + length $_->[1], $_->[1] }
	  [ '', $startup ], @messages, [ 'X', '' ];
	my $replies = do { local $/ = undef; <$socket> };
	return join '; ', $replies =~ /\0VERROR\0C\w{5}\0M([^\0]*)/g;
}

# The messages that run a statement in a portal, for so many rows or else for all.
sub in_portal
{
	my ($portal, $statement, $rows) = @_;
	return (
		[ 'P', pack 'Z* Z* n', '', $statement, 0 ],
		[ 'B', pack 'Z* Z* n3', $portal, '', 0, 0, 0 ],
		[ 'E', pack 'Z* N', $portal, $rows // 0 ],
		[ 'S', '' ]);
}

# The scan has passed dead entries when it is suspended, and the last query ends it.
sub suspend_and_end
{
	my ($in_savepoint) = @_;
	return errors_from(
		[ 'Q', using('index') . fail_at('scan-before-tidy') . "BEGIN\0" ],
		in_portal('', 'SELECT k FROM few ORDER BY k', 1),
		in_portal('first', 'SAVEPOINT s'),
		in_portal('second', $in_savepoint),
		[ 'Q', "ROLLBACK TO s\0" ]);
}

sql(
	$node, q{
	CREATE TABLE few AS SELECT generate_series(1, 10) AS k;
	CREATE INDEX ON few USING killidx (k);
	DELETE FROM few WHERE k + 0 <= 3});
is(suspend_and_end('SELECT 1 / 0'), 'division by zero', 'no upkeep in a failed transaction');
like(suspend_and_end('SELECT 1'), qr/\Ainjected failure/, 'in a sound one it is done');

done_testing();
