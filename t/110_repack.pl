# REPACK works on a table with a killidx, ordered by one, and with one as its
# replica identity, also while the table is written to.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('node', conf => "wal_level = logical\nmax_replication_slots = 4");
plan skip_all => 'this server has no REPACK' if $node->pg_version->major < 19;

my ($db, $repacker) = map { session($node) } 1 .. 2;

# An index on this function holds REPACK up once it has copied the rows.
sql(
	$db, q{
	CREATE FUNCTION gate(n integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
		IF current_setting('application_name') = 'repacker' THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN n;
	END $$});
sql($repacker, 'SET application_name = repacker');

my %IDENTITY = (
	'a primary key' => 'ALTER TABLE t ADD PRIMARY KEY (name, k); CREATE INDEX i ON t USING killidx (name, k)',
	'a killidx as identity' => q{
		CREATE UNIQUE INDEX i ON t USING killidx (name, k);
		ALTER TABLE t REPLICA IDENTITY USING INDEX i});

# The table "twin" has no index, and takes the same statements.
sub on_both
{
	my (@statements) = @_;

	for my $table (qw(t twin))
	{
		sql($db, s/\bTABLE_\b/$table/r) for @statements;
	}
	return;
}

sub create_tables
{
	my ($identity) = @_;

	sql($db, 'SET client_min_messages = error; DROP TABLE IF EXISTS t, twin');
	on_both(
		'CREATE TABLE TABLE_ (name text NOT NULL, k integer NOT NULL, n integer)',
		q{INSERT INTO TABLE_ SELECT 'name ' || i % 7, i * 389 % 3000, i FROM generate_series(1, 3000) i});
	sql($db, "$identity; CREATE INDEX gated ON t USING killidx (gate(n))");
	on_both('DELETE FROM TABLE_ WHERE k % 5 = 0');
	answer($db, 'index', q{SELECT sum(n) FROM t WHERE name > ''}) for 1 .. 2;
	return;
}

sub write_meanwhile
{
	my ($command) = @_;

	sql($db, 'SELECT pg_advisory_lock(1)');
	$repacker->start($command);
	wait_until($db, 'SELECT pg_backend_pid() = ANY (pg_blocking_pids(' . $repacker->pid . '))');
	on_both(
		'DELETE FROM TABLE_ WHERE k % 5 = 1',
		'UPDATE TABLE_ SET k = k + 5000 WHERE k % 5 = 2',
		q{INSERT INTO TABLE_ SELECT 'new', i, i FROM generate_series(1, 500) i},
		('UPDATE TABLE_ SET n = n + 1 WHERE k IN (3, 8)') x 50,
		q{DELETE FROM TABLE_ WHERE name = 'new' AND k % 2 = 0},
		q{INSERT INTO TABLE_ VALUES ('new', 2, 0)},
		'BEGIN; UPDATE TABLE_ SET n = 0; ROLLBACK');
	sql($db, 'SELECT pg_advisory_unlock(1)');
	$repacker->finish;
	return;
}

for my $identity (sort keys %IDENTITY)
{
	for my $command (map { ("REPACK $_", "REPACK (CONCURRENTLY) $_") } 't', 't USING INDEX i')
	{
		my $name = "$command, with $identity";

		create_tables($IDENTITY{$identity});
		my $file = sql($db, q{SELECT pg_relation_filenode('i')});
		$command =~ /CONCURRENTLY/ ? write_meanwhile($command) : sql($db, $command);

		isnt(sql($db, q{SELECT pg_relation_filenode('i')}), $file, "$name: rebuilt");
		is( answer($db, 'index', q{SELECT * FROM t WHERE name > '' ORDER BY name, k}),
			sql($db, 'SELECT * FROM twin ORDER BY name, k'),
			"$name: the rows are right");
		verifies($db, $_, "$name: $_ verifies") for qw(i gated);

		# These rows were not written to meanwhile.
		my $untouched = q{SELECT name, k FROM t WHERE k % 5 = 4 AND name <> 'new' ORDER BY};
		is(sql($db, "$untouched ctid"), sql($db, "$untouched name, k"), "$name: in order")
		  if $command =~ /USING/;
	}
}

done_testing();
