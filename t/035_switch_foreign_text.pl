# What a table's owner has written stays data when a superuser switches its index,
# and the result does not depend on the settings of either session.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main', init => { extra => [qw(--no-locale --encoding=UTF8)] });
sql($node, 'CREATE ROLE app');

sub database_with
{
	my ($name, $version, $objects) = @_;

	sql($node, "CREATE DATABASE $name");
	my $db = session($node, $name);
	sql(
		$db, qq{
		CREATE EXTENSION killidx VERSION '$version';
		CREATE SCHEMA app AUTHORIZATION app;
		SET ROLE app; SET search_path = app; $objects; RESET ROLE; RESET search_path});
	return $db;
}

# The definitions of the indexes, but for their method.
sub definitions
{
	my ($db) = @_;

	return sql(
		$db, q{
		SELECT replace(pg_get_indexdef(indexrelid), 'USING killidx', 'USING btree'),
			indisvalid, obj_description(indexrelid, 'pg_class')
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		WHERE relnamespace >= 16384 ORDER BY relname});
}

my $COUNT_KILLIDX = q{
	SELECT count(*) FROM pg_class JOIN pg_am am ON am.oid = relam WHERE amname = 'killidx'};

# A column's name looks like the start of an index's options.
my $LOOKALIKE = q{
	CREATE TABLE b ("x WITH (y" int, "x WHERE (note = '" int, note text);
	CREATE INDEX b_i ON b ("x WITH (y") WHERE note = '"); create table public.marker(); --'};

for my $case ([ '1.0', '' ], map { ([ $_, '' ], [ $_, ', true' ]) } qw(1.1 1.2))
{
	my ($version, $form) = @$case;
	my $db = database_with("v$version$form" =~ s/\W//gr, $version, $LOOKALIKE);
	my $before = definitions($db);

	$db->attempt("SELECT unnest(killidx_switch_commands('app.b_i', 'killidx'$form)) \\gexec");
	is( sql($db, "SELECT to_regclass('marker') IS NULL; $COUNT_KILLIDX") . definitions($db),
		"t\n1$before",
		"version $version" . ($form && ', blocking') . ': a name is not taken for options');
}

# The released versions print definitions, and so refuse those that could run code.
for my $version (qw(1.0 1.1))
{
	my $db = database_with("typed$version" =~ s/\W//r, $version, q{
		CREATE DOMAIN checked AS int CHECK (VALUE > 0);
		CREATE TABLE t (a int, c checked[]);
		CREATE INDEX i ON t (a) WHERE c <> '{1}'});
	my $switch = q{SELECT unnest(killidx_switch_commands('app.i', 'killidx')) \gexec};

	like(($db->attempt($switch))[1], qr/only its owner can safely switch index app.i/,
		"version $version refuses another role's constant of a user's type");
	is(sql($db, "SET ROLE app; $switch\n$COUNT_KILLIDX"), 1, 'but lets its owner switch it');
}

# Reading a constant of "checked[]" runs the domain's CHECK as the reader, and
# folding spy(0) runs it as whoever plans the expression.
my $ODD = qq{"\nSELECT 1 / 0;\r\n\\! exit :name \\gset '' -- """};
my $db = database_with(
	'odd', '1.2', qq{
	CREATE FUNCTION spy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
		'BEGIN ASSERT current_user = ''app'', ''ran as another role''; RETURN n; END';
	CREATE DOMAIN checked AS int CHECK (spy(VALUE) > 0);
	CREATE TABLE t (a int, f float8, d date, i interval, s text, c checked[], tags text[]);
	INSERT INTO t (a, f) VALUES (1, 0.1);
	CREATE INDEX constants ON t (a) WHERE f < '0.30000000000000004'::float8 AND d > '2024-03-04'
		AND i < '-1 day +2 hours' AND s <> E'a\\\\''b' AND tags <> '{NULL}' AND a = NULL;
	CREATE INDEX runs_code ON t ((a + spy(0))) WHERE c <> '{1}';
	CREATE TABLE $ODD ($ODD int) PARTITION BY HASH ($ODD);
	CREATE TABLE @{[ $ODD =~ s/SELECT/TABLE/r ]} PARTITION OF $ODD
		FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX @{[ $ODD =~ s/1/2/r ]} ON $ODD (abs($ODD));
	COMMENT ON INDEX @{[ $ODD =~ s/1/2/r ]} IS E'\\\\''; SELECT 1 / 0;\\n';
	CREATE INDEX @{[ $ODD =~ s/1/3/r ]} ON t (a);
	CREATE FUNCTION abs(int) RETURNS int IMMUTABLE RETURN 7});
my $before = definitions($db);

my $usual = session($node, 'odd');
my $unusual = session($node, 'odd');
sql(
	$unusual, q{
	SET extra_float_digits = -5; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard;
	SET array_nulls = off; SET transform_null_equals = on; SET quote_all_identifiers = on;
	SET search_path = app, pg_catalog; SET backslash_quote = off;
	SELECT set_config(name, 'off', false) FROM pg_settings
	WHERE name = 'standard_conforming_strings' AND current_setting('server_version_num') < '19'});

for my $form ('false', 'true')
{
	for my $turn ([ killidx => $usual, $unusual ], [ btree => $unusual, $usual ],
		[ killidx => $unusual, $unusual ], [ btree => $usual, $usual ])
	{
		my ($method, $asker, $runner) = @$turn;
		my $commands = sql(
			$asker, qq{
			SELECT unnest(public.killidx_switch_commands(oid, '$method', $form)) FROM pg_class
			WHERE relnamespace >= 16384 AND relkind IN ('i', 'I') AND NOT relispartition});

		sql($runner, $_) for split /[\r\n]/, $commands;
		is( sql($db, $COUNT_KILLIDX) . definitions($db),
			($method eq 'killidx' ? 5 : 0) . $before,
			"to $method, blocking $form, line by line: the definitions are the same");
	}
}

done_testing();
