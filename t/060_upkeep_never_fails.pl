# A statement never fails because of upkeep that it did not need.
use strict;
use warnings;

use IO::Socket::UNIX;
use Killidx::Test;
use Test::More;

my $node = start_node('main');

sub size_of_files
{
	my ($index) = @_;
	return sql($node, "SELECT pg_relation_size('$index'), pg_table_size('$index')");
}

# Reads and VACUUM extend no file, so a full disk cannot make them fail.
for my $has_map (1, 0)
{
	my $case = $has_map ? 'with a free space map' : 'without one';

	sql(
		$node, q{
		CREATE TABLE queue AS SELECT generate_series(1, 40000) AS id;
		CREATE INDEX queue_id ON queue USING killidx (id)});
	if (!$has_map)
	{
		my $path = sql($node, q{SELECT pg_relation_filepath('queue_id')});

		$node->stop;
		unlink $node->data_dir . "/${path}_fsm" or die "no map to remove: $!\n";
		$node->start;
	}
	my $before = size_of_files('queue_id');

	for my $round (1 .. 3)
	{
		sql($node, "DELETE FROM queue WHERE id + 0 <= $round * 5000");
		answer($node, 'index', 'SELECT id FROM queue ORDER BY id LIMIT 1');
	}
	cmp_ok(stat_of($node, 'queue_id', 'free_pages'), '>', 30, "$case, reads free pages");
	sql($node, 'DELETE FROM queue WHERE id + 0 <= 30000; VACUUM queue');
	is(size_of_files('queue_id'), $before, "$case, no file has grown");

	# The index gets its map when it next grows, and VACUUM then fills that in.
	sql(
		$node, q{
		INSERT INTO queue SELECT generate_series(40001, 41000);
		DELETE FROM queue WHERE id = 41000;
		VACUUM (INDEX_CLEANUP on) queue});
	$before = size_of_files('queue_id');
	sql($node, 'INSERT INTO queue SELECT generate_series(41001, 60000)');
	is(size_of_files('queue_id'), $before, "$case, the pages are used again");
	sql($node, 'DROP TABLE queue');
}

# A scan that is ended early has no snapshot, and may be in a failed transaction.
my %body_in = (
	sql => 'SELECT btint4cmp($1, $2) FROM (SELECT 1) x',
	plpgsql => 'BEGIN RETURN (SELECT btint4cmp($1, $2)); END');
for my $language (sort keys %body_in)
{
	my $db = session($node);

	sql(
		$db, qq{
		CREATE FUNCTION cmp(int, int) RETURNS int LANGUAGE $language IMMUTABLE STRICT
			AS '$body_in{$language}';
		CREATE OPERATOR CLASS own_ops FOR TYPE int USING killidx AS OPERATOR 1 <,
			OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 cmp(int, int);
		CREATE TABLE q AS SELECT generate_series(1, 3000) AS id;
		CREATE INDEX q_id ON q USING killidx (id own_ops);} . using('index'));
	my $take_ten = 'DELETE FROM q WHERE ctid = ANY (ARRAY(SELECT ctid FROM q LIMIT 10));';
	my $first = 'SELECT id FROM q WHERE id > 0 LIMIT 1;';

	answer($db, 'index', $first);
	is( sql($db, "$take_ten $first" x 100),
		join("\n", map { 10 * $_ + 1 } 1 .. 100),
		"$language comparisons: scans that end early");
	cmp_ok(stat_of($db, 'q_id', 'free_pages'), '>', 0, 'later scans merge the leaves');

	# The commit ends the scan.
	sql($db, $take_ten x 40);
	my (undef, $errors) = $db->attempt(
		qq{BEGIN; DECLARE c CURSOR FOR $first FETCH 1 FROM c;
		SAVEPOINT s; SELECT 1 / 0; ROLLBACK TO s; COMMIT});
	like($errors, qr/\A[^\n]*division by zero\n?\z/, 'a cursor that is left open');
	verifies($db, 'q_id', 'the index is sound');
	sql($db, 'DROP TABLE q; DROP FUNCTION cmp CASCADE');
}

# Runs SQL that opens cursor "c", and closes that with the protocol's Close
# message.  Unlike SQL's CLOSE, it works in a failed transaction; psql cannot send
# it.  Returns the types of the messages that the server answered with.
sub close_by_protocol
{
	my ($sql) = @_;
	my $user = sql($node, 'SELECT current_user');
	my $socket = IO::Socket::UNIX->new(Peer => $node->host . '/.s.PGSQL.' . $node->port)
	  or die "cannot connect: $!\n";
	my @messages = (
		[ '', pack('N(Z*)*', 3 << 16, user => $user, database => 'postgres', '') ],
		[ 'Q', "$sql\0" ], [ 'C', "Pc\0" ], [ 'S', '' ], [ 'X', '' ]);

	print {$socket} map { $_->[0] . pack('N', 4 + length $_->[1]) . $_->[1] } @messages;
	my $reply = do { local $/ = undef; <$socket> };
	my $types = '';

	while (length $reply)
	{
		$types .= substr $reply, 0, 1;
		$reply = substr $reply, 1 + unpack 'xN', $reply;
	}
	return $types;
}

# The scan has passed ten dead entries when it is ended.
for my $fails (0, 1)
{
	my $case = $fails ? 'in a failed subtransaction' : 'in a sound subtransaction';

	sql(
		$node, q{
		CREATE TABLE q AS SELECT i AS id, i AS v FROM generate_series(1, 300) i;
		CREATE INDEX q_id ON q USING killidx (id);
		DELETE FROM q WHERE v <= 10});
	like(
		close_by_protocol(
			using('index') . qq{BEGIN; DECLARE c CURSOR FOR SELECT v FROM q WHERE id > 0;
			FETCH 1 FROM c; SAVEPOINT s; SELECT 1 / (1 - $fails)}),
		$fails ? qr/DCCEZ3Z\z/ : qr/DCZ3Z\z/,
		"a scan is ended $case");
	is(stat_of($node, 'q_id', 'dead_entries'), $fails ? 0 : 10, "$case: entries killed");
	sql($node, 'DROP TABLE q');
}

# Scans of many temporary tables keep no more pins than btree's would.  Before 18
# the server itself can keep one for each bitmap scan that has finished.
my $bitmap_scans_unpin = sql($node, 'SHOW server_version_num') >= 180_000;
for my $kind (qw(bitmap index))
{
	my $db = session($node);
	my $partitions = $kind eq 'index' ? 97 : $bitmap_scans_unpin ? 150 : 90;

	sql(
		$db, qq{
		SET temp_buffers = 100;
		CREATE TEMP TABLE parts (part int, id int) PARTITION BY LIST (part);
		DO \$\$ BEGIN FOR i IN 1 .. $partitions LOOP
			EXECUTE format('CREATE TEMP TABLE part_%1\$s PARTITION OF parts FOR VALUES IN (%1\$s)', i);
			INSERT INTO parts SELECT i, generate_series(1, 900);
		END LOOP; END \$\$;
		CREATE INDEX ON parts USING killidx (id);
		DO \$\$ BEGIN FOR i IN 1 .. $partitions LOOP
			EXECUTE format('DELETE FROM part_%s WHERE id + 0 BETWEEN 3 AND 800', i);
		END LOOP; END \$\$});

	# Only a table that has been vacuumed has a visibility map to pin.
	sql($db, "VACUUM (INDEX_CLEANUP off) part_$_") for 1 .. $partitions;
	my $order = $kind eq 'index' ? 'ORDER BY id' : '';
	is( answer(
			$db, $kind,
			"SELECT count(part) FROM (SELECT * FROM parts WHERE id > 0 $order OFFSET 0) p"),
		102 * $partitions,
		"$kind scans of $partitions temporary tables");
}

done_testing();
