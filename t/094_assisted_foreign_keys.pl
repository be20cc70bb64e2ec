# A foreign key's check of a hot row costs no more for its old versions, and gives
# the server's answers.  From PostgreSQL 19 on that takes assistance, since the
# check reads the btree directly; before, the planner chooses the killidx.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Test;
use Test::More;

my $node = start_node('node');
my ($db, $other) = map { session($node) } 1 .. 2;
my $is_assisted = $node->pg_version->major >= 19;
my $VIOLATION = qr/^insert or update on table "\w+" violates foreign key constraint "\w+"/;

sql($db, 'CREATE EXTENSION amcheck');
create_hot_table($node);
sql(
	$db, q{
	CREATE TABLE child (k int REFERENCES t);
	CREATE TABLE wider (k bigint REFERENCES t DEFERRABLE INITIALLY DEFERRED);
	CREATE TABLE two (a text, b int, n int, PRIMARY KEY (a, b));
	CREATE INDEX ON two USING killidx (a, b);
	CREATE INDEX ON two (n);
	INSERT INTO two VALUES ('x', 1, 0), ('y', 2, 0);
	CREATE TABLE swapped (b smallint, a varchar, FOREIGN KEY (b, a) REFERENCES two (b, a))});
hold_horizon($node);
sql(
	$db, q{
	DO $$ BEGIN FOR i IN 1 .. 5000 LOOP
		UPDATE t SET n = n + 1 WHERE k = 1;
		UPDATE two SET n = n + 1 WHERE (a, b) = ('x', 1);
		COMMIT;
	END LOOP; END $$});

# This session never writes to the referenced tables.
my $watched = watched_session($node);

traced($watched, q{LOAD 'killidx'});

# The buffers of a table and its indexes that a statement takes, the second time.
sub blocks_for
{
	my ($table, $statement) = @_;
	my $count = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
		WHERE oid IN (SELECT unnest(ARRAY[indrelid, indexrelid]) FROM pg_index WHERE indrelid = '$table'::regclass);";
	my $trace = traced($watched,
		"BEGIN; SET CONSTRAINTS ALL IMMEDIATE; $statement $count $statement $count COMMIT");
	my ($before, $after) = $trace =~ /^(\d+) (\d+)/ or BAIL_OUT("unexpected result: $trace");

	return $after - $before;
}

for my $case (
	[ 'an insert', 't', 'INSERT INTO child VALUES (1);' ],
	[ 'COPY', 't', "COPY child FROM STDIN;\n1\n\\.\n" ],
	[ 'a wider type', 't', 'INSERT INTO wider VALUES (1);' ],
	[ 'two columns', 'two', q{INSERT INTO swapped VALUES (1, 'x');} ])
{
	my ($name, @what) = @$case;

	cmp_ok(blocks_for(@what), '<=', 10, "the check of $name passes the old versions");
}

sub gives
{
	my ($statement, $expected, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(traced($watched, $statement), $expected, $name);
}

my $FOUND = $is_assisted ? qr/^found$/ : qr/^$/;

gives('INSERT INTO child VALUES (1)', $FOUND, 'a row is found');
gives('BEGIN; INSERT INTO wider VALUES (1); COMMIT', $FOUND, 'also by a deferred check');
gives($_, qr/$VIOLATION$/, "no row is found for $_")
  for 'INSERT INTO child VALUES (4)', 'INSERT INTO wider VALUES (4294967297)',
  q{INSERT INTO swapped VALUES (2, 'x')};

traced($watched, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($db, 'UPDATE t SET n = n + 1 WHERE k = 1; INSERT INTO t VALUES (4, 0), (5, 0)');
gives('INSERT INTO child VALUES (1)', $FOUND, 'an older snapshot finds its own version');
gives('INSERT INTO child VALUES (4)', qr/$VIOLATION$/, 'and no later row');
traced($watched, 'ROLLBACK');

for my $case (
	[ 'DELETE FROM t WHERE k = 2', 2, 'COMMIT', $VIOLATION ],
	[ 'UPDATE t SET k = 6 WHERE k = 3', 3, 'COMMIT', $VIOLATION ],
	[ 'DELETE FROM t WHERE k = 4', 4, 'ROLLBACK', $FOUND ])
{
	my ($change, $key, $end, $expected) = @$case;

	sql($other, "BEGIN; $change");
	$watched->start("INSERT INTO child VALUES ($key)");
	wait_for_event($watched, 'transactionid');
	sql($other, $end);
	like(finish_traced($watched), $expected, "the check waits for $change, and $end");
}
gives('INSERT INTO child VALUES (2)', qr/$VIOLATION$/, 'a deleted row is not found');

if ($is_assisted)
{
	sql($other, 'BEGIN; SELECT FROM t WHERE k = 1 FOR UPDATE');
	$watched->start('INSERT INTO child VALUES (1)');
	wait_for_event($watched, 'transactionid');
	is(sql($db, q{SELECT count(*) FROM pg_locks WHERE relation = 'beside'::regclass AND pid = } . $watched->pid),
		0, 'a check that waits holds no lock on the killidx');
	sql($other, 'COMMIT');
	like(finish_traced($watched), $FOUND, 'which it had used');

	traced($watched, 'SET killidx.assist_keys = off');
	cmp_ok(blocks_for('t', 'INSERT INTO child VALUES (1);'), '>', 20, 'assistance can be turned off');
	traced($watched, 'RESET killidx.assist_keys');
}

# A cascade leads to a query that reads the btree in both directions.
sql(
	$db, q{
	CREATE TABLE owner (k int PRIMARY KEY);
	CREATE TABLE owned (k int REFERENCES owner ON DELETE CASCADE);
	CREATE TABLE seen (step text, k int);
	INSERT INTO owner VALUES (1);
	INSERT INTO owned VALUES (1);
	CREATE FUNCTION turn_back() RETURNS trigger LANGUAGE plpgsql
	SET enable_seqscan = off SET enable_bitmapscan = off SET killidx.prefer_index = off AS $$
	DECLARE
		rows SCROLL CURSOR FOR SELECT * FROM t WHERE k = 1;
		found_row t;
		scans bigint = pg_stat_get_xact_numscans('t_key'::regclass);
	BEGIN
		OPEN rows;
		FETCH rows INTO found_row;
		FETCH rows INTO found_row;
		FETCH PRIOR FROM rows INTO found_row;
		INSERT INTO seen VALUES ('prior', found_row.k),
			('btree', sign(pg_stat_get_xact_numscans('t_key'::regclass) - scans));
		RETURN OLD;
	END $$;
	CREATE TRIGGER turn_back BEFORE DELETE ON owned FOR EACH ROW EXECUTE FUNCTION turn_back()});
gives('DELETE FROM owner; TABLE seen', qr/^prior\|1 btree\|1$/, "a query's scan is left alone");

# The btree's family has an operator that the killidx's lacks.
sql(
	$db, q{
	SET client_min_messages = error;
	CREATE TYPE ticket;
	CREATE FUNCTION ticket_in(cstring) RETURNS ticket LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
	CREATE FUNCTION ticket_out(ticket) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
	CREATE TYPE ticket (INPUT = ticket_in, OUTPUT = ticket_out, LIKE = int4)});
sql(
	$db, qq{
	CREATE FUNCTION ticket_cmp($_, ticket) RETURNS int4 LANGUAGE internal IMMUTABLE STRICT AS 'btint4cmp';
	CREATE FUNCTION ticket_eq($_, ticket) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'int4eq';
	CREATE OPERATOR = (FUNCTION = ticket_eq, LEFTARG = $_, RIGHTARG = ticket);
	ALTER OPERATOR FAMILY integer_ops USING btree
		ADD OPERATOR 3 = ($_, ticket), FUNCTION 1 ticket_cmp($_, ticket)})
  for qw(int4 ticket);
sql($db, 'CREATE TABLE tickets (k ticket REFERENCES t)');
gives(q{INSERT INTO tickets VALUES ('1')}, qr/^$/, 'an added operator is left to the btree');
gives(q{INSERT INTO tickets VALUES ('2')}, qr/$VIOLATION$/, 'which refuses a missing row');

key_is_sound($node, 'the key is sound');

done_testing();
