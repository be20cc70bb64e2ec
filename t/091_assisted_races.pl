# Assisted keys beside other transactions, which need not assist.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Test;
use Test::More;

my $DUPLICATE = 'duplicate key value violates unique constraint "t_key"';
my $UPDATE = 'UPDATE t SET n = n + 1 WHERE k = 1';

my $node = start_node('main');
sql($node, 'CREATE EXTENSION amcheck');
hold_horizon($node);
my ($one, $two) = map { watched_session($node) } 1, 2;
my ($plain, $gate) = map { session($node) } 1, 2;
sql($plain, 'SET killidx.assist_keys = off');

# Starts statements, and returns once they wait at a stop point.
sub stop_at
{
	my ($session, $point, $sql) = @_;

	sql($gate, 'SELECT pg_advisory_lock(1)');
	traced($session, "LOAD 'killidx'; SET killidx.stop_at = '$point'");
	$session->start($sql);
	wait_for_event($session, 'advisory');
	return;
}

sub open_gate
{
	return sql($gate, 'SELECT pg_advisory_unlock(1)');
}

# A check for duplicates passes the place of an update's new entry, and stops just
# before the old one.  The key's versions take a heap page each and fill several
# leaves, and VACUUM frees pages in the middle.
{
	my $class = q{OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
		FUNCTION 1 compare(int, int)};
	my $insert = "INSERT INTO t VALUES (1, 0, '', '')";
	my $row = "repeat('w', 1000), repeat('p', 5000)";

	sql(
		$node, qq{
		CREATE SEQUENCE calls;
		CREATE FUNCTION compare(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS \$\$
		BEGIN
			IF current_setting('test.last_call', true) <> '' THEN
				IF nextval('calls') = current_setting('test.last_call')::int THEN
					PERFORM pg_advisory_xact_lock_shared(1);
				END IF;
			END IF;
			RETURN btint4cmp(a, b);
		END \$\$;
		CREATE OPERATOR CLASS slow_ops FOR TYPE int USING btree AS $class;
		CREATE OPERATOR CLASS slow_ops FOR TYPE int USING killidx AS $class;
		CREATE TABLE t (k int, n int, wide text, pad text);
		ALTER TABLE t ALTER wide SET STORAGE plain, ALTER pad SET STORAGE plain;
		CREATE UNIQUE INDEX t_key ON t (k slow_ops) INCLUDE (wide);
		CREATE INDEX ON t USING killidx (k slow_ops);
		INSERT INTO t VALUES (1, 0, $row);}
		  . "$UPDATE;" x 20
		  . "BEGIN; INSERT INTO t SELECT generate_series(2, 6), 0, $row; ROLLBACK;"
		  . "$UPDATE;" x 20
		  . 'VACUUM (INDEX_CLEANUP on) t');

	$plain->attempt("SET test.last_call = 0; $insert");
	my $calls = sql($node, "SELECT last_value FROM calls; ALTER SEQUENCE calls RESTART");
	sql($gate, 'SELECT pg_advisory_lock(1)');
	$plain->start("SET test.last_call = $calls; $insert; RESET test.last_call");
	wait_for_event($plain, 'advisory');

	$one->start("SET enable_indexscan = off; SET enable_bitmapscan = off;
		$UPDATE RETURNING ctid BETWEEN '(21,0)' AND '(26,0)'; RESET enable_indexscan; RESET enable_bitmapscan");
	wait_until(
		$node, qq{
		SELECT wait_event ~ '^Buffer' OR (SELECT max(n) FROM t) > 40
		FROM pg_stat_activity WHERE pid = } . $one->pid);
	is(sql($node, 'SELECT max(n) FROM t'), 40, 'an update waits for a check that is under way');
	open_gate();
	is(finish_traced($one), 't spared', 'its entry goes in behind that check');
	is(finish_traced($plain), $DUPLICATE, 'which still finds the key taken');
	key_is_sound($node, 'and leaves no duplicate');
}

# The new version is in the heap and has no entry in the btree yet.
for my $end (qw(COMMIT ROLLBACK))
{
	create_hot_table($node);
	stop_at($one, 'assist-before-insert', "BEGIN; $UPDATE; $end");
	$plain->start('INSERT INTO t VALUES (1, 0)');
	wait_for_event($plain, 'transactionid');
	open_gate();
	is(finish_traced($one), 'spared', "an update and its $end");
	is(finish_traced($plain), $DUPLICATE, 'an insert waits for it, and fails');
}

create_hot_table($node);
traced($one, "BEGIN; $UPDATE");
$two->start(upsert(1));
wait_for_event($two, 'transactionid');
traced($one, 'COMMIT');
is(finish_traced($two), '1|2 found found spared', 'an upsert waits for an update, and looks again');

traced($one, "BEGIN; $UPDATE; DELETE FROM t WHERE k = 1");
$two->start(upsert(1));
wait_for_event($two, 'transactionid');
traced($one, 'COMMIT');
is(finish_traced($two), '1|0 found', 'or for a delete, and inserts');

stop_at($two, 'assist-before-fetch', upsert(1));
sql($plain, $UPDATE);
open_gate();
is(finish_traced($two), '1|2 found found spared', 'a hit that is replaced at once is sought again');

is(traced($two, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1'), 1, 'a snapshot is taken');
traced($one, $UPDATE);
is( traced($two, upsert(1) . '; ROLLBACK'),
	'could not serialize access due to concurrent update found',
	'a hit that it cannot see gives the usual error');

# The waiting insert has an entry in the killidx, but none in the btree.
create_hot_table($node);
is(traced($one, 'BEGIN;' . upsert(1)), '1|1 found spared', 'one transaction upserts');
$two->start('INSERT INTO t VALUES (1, 0)');
wait_for_event($two, 'transactionid');
is(traced($one, upsert(1) . '; COMMIT'), '1|2 found spared', 'and again, with no wait for an insert');
is(finish_traced($two), $DUPLICATE, 'which waited for it, and fails');

# An uncommitted row may be rolled back, and its TID freed.
create_hot_table($node);
traced($one, 'BEGIN; INSERT INTO t VALUES (4, 7)');
stop_at($two, 'assist-before-fetch', upsert(4));
traced($one, 'ROLLBACK');
$plain->start('VACUUM (INDEX_CLEANUP on) t');
wait_for_event($plain, '^Buffer(Pin|Cleanup)');
sql($node, 'INSERT INTO t VALUES (5, 0)');
open_gate();
is(finish_traced($two), '4|0', 'an uncommitted row is no hit');
$plain->finish;

# A version that we have only locked still links to a slot, which we then fill.
create_hot_table($node);
my ($slot) = traced($one, "BEGIN; $UPDATE; SAVEPOINT s; $UPDATE RETURNING ctid; ROLLBACK TO s") =~ /^(\S+)/;
sql($node, 'VACUUM (INDEX_CLEANUP on) t');
traced($two, 'BEGIN; SELECT FROM t WHERE k = 1 FOR KEY SHARE');
traced($one, 'COMMIT');
is(traced($two, 'UPDATE t SET k = 1 WHERE k = 2; ROLLBACK'), $DUPLICATE, 'a lock is not an update');
sql($node, 'VACUUM (INDEX_CLEANUP on) t');
is(sql($node, 'INSERT INTO t VALUES (4) RETURNING ctid'), $slot, 'although the slot was free');

# Each transaction reads the key that the other updates.
{
	create_hot_table($node);
	sql($node, 'UPDATE t SET n = n + 1;' x 20);
	my $begin = using('index') . 'BEGIN ISOLATION LEVEL SERIALIZABLE';

	traced($one, "$begin; SELECT n FROM t WHERE k = 2");
	traced($two, "$begin; SELECT n FROM t WHERE k = 1");
	is(traced($one, upsert(1)), '1|21 found spared', 'a serializable upsert is assisted');
	is(traced($two, upsert(2)), '2|21 found spared', 'and so is its rival');
	traced($one, 'COMMIT');
	like(traced($two, 'COMMIT'), qr/^could not serialize access due to read.write/, 'write skew is refused');
}

# A concurrent command stops at its first wait for a transaction that is writing.
sub during
{
	my ($command, $sql) = @_;

	traced($two, 'BEGIN; UPDATE t SET n = n + 1 WHERE k = 3');
	$plain->start($command);
	wait_for_event($plain, 'virtualxid');
	my $outcome = traced($one, $sql);
	traced($two, 'UPDATE t SET n = n + 1 WHERE k = 3; COMMIT');
	$plain->finish;
	return $outcome;
}

create_hot_table($node);
is(during('DROP INDEX CONCURRENTLY beside', upsert(1)), '1|1', 'a killidx that is being dropped is not used');
is(traced($one, upsert(1)), '1|2', 'nor afterwards');
is(during('CREATE INDEX CONCURRENTLY beside ON t USING killidx (k)', upsert(1)), '1|3', 'nor one being built');
is(traced($one, upsert(1)), '1|4 found spared', 'until it is valid');
is(during('REINDEX TABLE CONCURRENTLY t', upsert(1)), '1|5 found spared', 'a rebuild leaves the old pair in use');
is(traced($one, upsert(1)), '1|6 found spared', 'and then the new one');
key_is_sound($node, 'the key is sound');

sql($node, 'ALTER TABLE t DROP CONSTRAINT t_key; CREATE UNIQUE INDEX t_key ON t (k)');
is(during('DROP INDEX CONCURRENTLY t_key', $UPDATE), '', 'a btree that is being dropped is not assisted');

# This build takes inserts already, and waits for a snapshot.
sql($gate, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$plain->start('CREATE UNIQUE INDEX CONCURRENTLY t_key ON t (k)');
wait_for_event($plain, 'virtualxid');
is(traced($one, $UPDATE), '', 'nor is one that is being built');
sql($gate, 'COMMIT');
$plain->finish;
is(traced($one, $UPDATE), 'spared', 'until it is valid');
key_is_sound($node, 'the new key is sound');

# Looking for pairs must not wait where the statement would not.
traced($one, 'PREPARE nothing AS UPDATE t SET n = 0 WHERE false; EXECUTE nothing');
sql($gate, 'BEGIN; ALTER INDEX beside SET TABLESPACE pg_default');
sql($node, 'ALTER INDEX t_key SET (fillfactor = 80)');
is(traced($one, "SET lock_timeout = '10s'; EXECUTE nothing"), '', 'a locked killidx holds nobody up');
sql($gate, 'COMMIT');
is(traced($one, $UPDATE), 'spared', 'and is paired later');

done_testing();
