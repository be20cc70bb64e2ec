# The recipes of docs/counters.md: what they gain, what they give up, and that
# the table keeps a key whatever fails.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use Killidx::Manual;
use Killidx::Test;
use List::Util qw(sum);
use Test::More;

my $node = start_node('node', conf => 'client_min_messages = error');
my $db = session($node);
my $old = session($node);

my %RECIPES = (
	exclusion => example('counters', 'Replacing the key on PostgreSQL 15 to 17'),
	unique => example('counters', 'Replacing the key on PostgreSQL 18'));
my $WAY_BACK = example('counters', 'The way back');
my $DEFINITION = q{
	SELECT pg_get_indexdef(indexrelid), indisprimary, relreplident
	FROM pg_index JOIN pg_class t ON t.oid = indrelid
	WHERE indrelid = 'counters'::regclass AND indisvalid ORDER BY 1};

delete $RECIPES{unique} if $node->pg_version < 18;

sub create_counters
{
	sql($db,
		    'DROP TABLE IF EXISTS counters;'
		  . example('counters', 'Hot counters')
		  . 'INSERT INTO counters SELECT generate_series(1, 300)');
	return;
}

# Runs statements as psql does by default, going on after an error.
sub run_regardless
{
	my ($sql) = @_;
	my (undef, undef, $errors) = $node->psql('postgres', $sql, on_error_stop => 0);

	return $errors;
}

# The SQLSTATE of statements, which are rolled back.
sub state_of
{
	my ($sql) = @_;
	my (undef, $output) =
	  $node->psql('postgres', "BEGIN; $sql;\n\\echo :LAST_ERROR_SQLSTATE", on_error_stop => 0);

	return substr $output, -5;
}

sub buffers_of_update
{
	my ($id) = @_;
	my $plan = decode_json(
		sql($db,
			"EXPLAIN (ANALYZE, BUFFERS, FORMAT json) UPDATE counters SET n = n + 1 WHERE id = $id")
	)->[0]{Plan};

	return $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'}, $plan->{Plans}[0];
}

# Updates the counters beside an old snapshot, and returns the mean cost of one
# more update.  The planner's settings are the defaults.
sub cost_beside_old_snapshot
{
	my ($index, $name) = @_;
	my (@costs, %used);

	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql($db, 'UPDATE counters SET n = n + 1;' x 98 . 'ANALYZE counters');
	sql($db, join '', map { "UPDATE counters SET n = n + 1 WHERE id = $_;" } (1 .. 300) x 2);
	for my $id (map { 15 * $_ } 1 .. 20)
	{
		my ($cost, $scan) = buffers_of_update($id);

		push @costs, $cost;
		$used{ $scan->{'Index Name'} // $scan->{Plans}[0]{'Index Name'} // 'none' } = 1;
	}
	is(join(' ', sort keys %used), $index, "$name: updates use $index");
	is(sql($db, 'SELECT sum(n) FROM counters'), 300 * 100 + 20, "$name: none is lost");
	is(sql($old, 'SELECT n FROM counters WHERE id = 15; COMMIT'),
		0, "$name: the old snapshot keeps its version");
	note "$name: ", sum(@costs) / @costs, ' buffers';
	return sum(@costs) / @costs;
}

# The table of what each gives up, as SQLSTATEs.
sub abilities
{
	my $insert = 'INSERT INTO counters VALUES (1)';

	return {
		duplicate => state_of($insert),
		null => state_of('INSERT INTO counters VALUES (NULL)'),
		upsert => state_of("$insert ON CONFLICT (id) DO UPDATE SET n = 1"),
		ignore => state_of("$insert ON CONFLICT DO NOTHING"),
		by_name => state_of("$insert ON CONFLICT ON CONSTRAINT counters_pkey DO NOTHING"),
		referenced => state_of('CREATE TABLE r (id integer REFERENCES counters (id))'),
		published => state_of(
			'CREATE PUBLICATION p FOR TABLE counters; UPDATE counters SET n = 0 WHERE id = 1'),
		grouped => state_of('SELECT n FROM counters GROUP BY id'),
	};
}

my %with_key = (
	duplicate => '23505',
	null => '23502',
	map { $_ => '00000' } qw(upsert ignore by_name referenced published grouped));
my %with_unique = (%with_key, by_name => '42704', grouped => '42803');
my %ABILITIES = (
	unique => \%with_unique,
	exclusion => { %with_unique, duplicate => '23P01', upsert => '42P10', referenced => '42830' });

create_counters();
my $original = sql($db, $DEFINITION);
my $btree = cost_beside_old_snapshot('counters_pkey', 'primary key');
is_deeply(abilities(), \%with_key, 'what a primary key can do');

create_counters();
sql($db, 'CREATE INDEX beside ON counters USING killidx (id)');
cmp_ok(cost_beside_old_snapshot('beside', 'a killidx beside it'),
	'>', $btree / 4, 'the check for duplicates still visits every version');

for my $name (sort keys %RECIPES)
{
	create_counters();
	sql($db, 'CREATE TABLE child (id integer REFERENCES counters)');
	like(run_regardless($RECIPES{$name}), qr/other objects depend on it/, "$name: a foreign key stops it");
	like(sql($db, $DEFINITION), qr/\Q$original\E/, "$name: and the primary key stays");
	sql($db, 'DROP TABLE child');

	create_counters();
	is(run_regardless($RECIPES{$name}), '', "$name: the recipe runs");
	like(sql($db, $DEFINITION), qr/\A[^\n]* USING killidx [^\n]*\z/, "$name: only a killidx is left");
	cmp_ok(cost_beside_old_snapshot('counters_id', $name), '<', $btree / 6, "$name: updates are cheap");
	is_deeply(abilities(), $ABILITIES{$name}, "$name: gives up what the manual says");
	verifies($db, 'counters_id', "$name: verifies");

	# An open transaction makes the concurrent build time out.
	my $replaced = sql($db, $DEFINITION);
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	like(run_regardless("SET lock_timeout = 10; $WAY_BACK"),
		qr/lock timeout.*"counters_pkey" is not valid/s, "$name: the way back can fail");
	sql($old, 'COMMIT');
	is(sql($db, $DEFINITION), $replaced, "$name: and the killidx stays");

	sql($db, 'DROP INDEX counters_pkey');
	is(run_regardless($WAY_BACK), '', "$name: the way back runs");
	is(sql($db, $DEFINITION), $original, "$name: the table is as it was");
}

if ($RECIPES{unique})
{
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	like(run_regardless("SET lock_timeout = 10; $RECIPES{unique}"),
		qr/lock timeout.*invalid index "counters_id"/s, 'a failed build stops the recipe');
	sql($old, 'COMMIT');
	is(sql($db, $DEFINITION), $original, 'and the primary key stays');
}

done_testing();
