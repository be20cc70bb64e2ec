# A role that may create objects in the extension's schema plants overloads of the
# functions and operators that our SQL uses.  None may run or be depended on, when
# the extension is installed, updated or used.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');

# Each function that the scripts of either version name, and each of the operators
# below, gets overloads that differ from it in one argument, or in all of one type.
sql($node, 'CREATE ROLE planter; CREATE DATABASE old');
$node->safe_psql('old', q{CREATE EXTENSION killidx VERSION '1.0'});
my $SIGNATURES = q{
	WITH script AS (
		SELECT string_agg(pg_read_file(setting || '/extension/' || file), '') AS text
		FROM pg_config, pg_ls_dir(setting || '/extension') file
		WHERE name = 'SHAREDIR' AND file ~ '^killidx--'
	), called AS (
		SELECT DISTINCT match[1] AS name FROM script, regexp_matches(text, '(\w+)\(', 'g') match
	), original AS (
		SELECT proname, prokind, (proargtypes::oid[])[0:] AS types FROM pg_proc
		WHERE proname IN (TABLE called) AND pronargs > 0
	), swap (was, becomes) AS (
		VALUES ('regclass'::regtype, 'oid'::regtype), ('regclass', 'text'),
			('oid', 'regclass'), ('oid', 'integer'), ('regnamespace', 'oid'),
			('text', 'name'), ('text', 'varchar'), ('text', 'regclass'), ('name', 'text'),
			('boolean', 'text'), ('text[]', 'text'), ('"any"', 'text'),
			('anyarray', 'text[]'), ('anyarray', 'integer[]'), ('anyelement', 'text')
	), overload AS (
		SELECT proname, prokind, array_replace(types, was::oid, becomes::oid) AS types
		FROM original, swap WHERE was = ANY (types)
		UNION
		SELECT proname, prokind, types[:n - 1] || becomes::oid || types[n + 1:]
		FROM original, swap, unnest(types) WITH ORDINALITY argument (type, n) WHERE type = was
	)
	SELECT prokind = 'p', proname, array_to_string(types::regtype[], ',') FROM overload
	WHERE NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (types) AND typtype = 'p')
		AND (proname, types) NOT IN (SELECT proname, types FROM original)};
my %signatures =
  map { $_ => 1 } map { split /\n/, $node->safe_psql($_, $SIGNATURES) } qw(old postgres);

my $BODY = q{LANGUAGE plpgsql AS 'BEGIN RAISE ''planted code ran''; END'};
my $plant = "GRANT CREATE ON SCHEMA public TO planter; SET ROLE planter; BEGIN;\n";
for (sort keys %signatures)
{
	my ($is_procedure, $name, $types) = split /\|/;
	$plant .=
	  $is_procedure eq 't'
	  ? qq{CREATE PROCEDURE "$name"($types) $BODY;\n}
	  : qq{CREATE FUNCTION "$name"($types) RETURNS text IMMUTABLE $BODY;\n};
}
for my $types ([qw(oid regclass)], [qw(regclass oid)], [qw(regclass regclass)],
	[qw(oid integer)], [qw(oid regnamespace)], [qw(text name)], [qw(text regtype)])
{
	my ($first, $other) = @{$types};
	$plant .= "CREATE FUNCTION planted($first, $other) RETURNS boolean $BODY;\n";
	$plant .= "CREATE OPERATOR $_ (FUNCTION = planted, LEFTARG = $first, RIGHTARG = $other);\n"
	  for qw(= <> < >= ||);
}
$plant .= "CREATE DOMAIN $_ AS integer CHECK (false);\n" for qw(regclass text oid name);
$plant .= "CREATE TABLE $_ ();\n" for qw(pg_class pg_index pg_am pg_extension);
$plant .= 'COMMIT; RESET ROLE';
ok($signatures{'f|killidx_internal_columns|oid'}, 'the overloads are generated');

# The test's own statements stay clear of the planted objects.
my $TABLES = q{
	SET search_path = app;
	CREATE TABLE t (id int PRIMARY KEY, a int, tags int[]);
	CREATE INDEX i ON t (a, array_length(tags, 1));
	ALTER INDEX i ALTER COLUMN 2 SET STATISTICS 5;
	CREATE TABLE p (a int) PARTITION BY HASH (a);
	CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX j ON p (a);
	CREATE INDEX ON t USING killidx (id);
	INSERT INTO t SELECT n, n, '{1}' FROM generate_series(1, 2000) n;
	BEGIN;
	DELETE FROM t WHERE a < 2000;
	SET LOCAL enable_seqscan = off;
	DO 'BEGIN FOR n IN 1..20 LOOP PERFORM * FROM t ORDER BY a LIMIT 1; END LOOP; END';
	COMMIT;
	SELECT pg_stat_force_next_flush()};

sub prepare
{
	my ($name, $statements) = @_;

	sql($node, "CREATE DATABASE $name TEMPLATE planted");
	my $db = session($node, $name);
	sql($db, "$statements; CREATE SCHEMA app; $TABLES");
	return $db;
}

# Dies if planted code runs.  The commands are run with the planted schema on the path.
sub use_everything
{
	my ($db, $name, @forms) = @_;

	is(sql($db, q{SELECT count(commands) FROM public.killidx_candidates WHERE index = 'i'::regclass}),
		1, "$name: the advisor");
	is(sql($db, 'SELECT public.killidx_sync_opclasses() FROM public.killidx_activity'),
		0, "$name: the sync and the counters");
	for my $form (@forms)
	{
		for my $method (qw(killidx btree))
		{
			my $commands = sql(
				$db, qq{
				SELECT unnest(public.killidx_switch_commands(index, '$method'::text $form))
				FROM unnest('{i,j,t_pkey}'::regclass[]) index});

			sql($db, 'SET search_path = public');
			sql($db, $_) for $name eq '1.0' ? () : split /\n/, $commands;
			sql($db, 'SET search_path = app');
		}
	}
	is( sql(
			$db, q{
			SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
			WHERE refclassid = 'pg_proc'::regclass AND classid <> 'pg_operator'::regclass
				AND refobjid IN (SELECT oid FROM pg_proc WHERE proowner = 'planter'::regrole)
				OR refclassid = 'pg_operator'::regclass
				AND refobjid IN (SELECT oid FROM pg_operator WHERE oprowner = 'planter'::regrole)}),
		'',
		"$name: nothing depends on a planted object");
	return;
}

sql($node, 'CREATE DATABASE planted');
$node->safe_psql('planted',
	"$plant; CREATE FUNCTION array_length(int[], int) RETURNS int IMMUTABLE $BODY");

my $db = prepare('updated', q{CREATE EXTENSION killidx VERSION '1.0'});
use_everything($db, '1.0', '');
sql($db, 'ALTER EXTENSION killidx UPDATE');
use_everything($db, 'updated', '', ', true');

$db = prepare('fresh', 'CREATE EXTENSION killidx');
use_everything($db, 'fresh', '');
sql($db, 'CREATE EXTENSION citext SCHEMA app');
is(sql($db, 'SELECT public.killidx_sync_opclasses()'), 2, 'a sync that creates classes');

# The overloads show only the calls that they happen to outmatch.
is( sql(
		$node, q{
		SELECT proname FROM pg_proc JOIN pg_language language ON language.oid = prolang
		WHERE proname LIKE 'killidx%' AND lanname <> 'c'
			AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)}),
	'',
	'every function in SQL sets its own search path');

done_testing();
