# The extension's scripts: an update ends where a new installation does, mirrors of
# other extensions' classes belong to no extension, and a dump with them restores.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');

sub new_database
{
	my ($name, $sql) = @_;

	sql($node, "CREATE DATABASE $name");
	my $db = session($node, $name);
	sql($db, $sql);
	return $db;
}

my $MEMBERS = q{
	SELECT pg_describe_object(classid, objid, 0),
		obj_description(objid, classid::regclass::name),
		CASE classid
			WHEN 'pg_proc'::regclass THEN pg_get_functiondef(objid)
				|| (SELECT concat(proacl) FROM pg_proc WHERE oid = objid)
			WHEN 'pg_class'::regclass THEN pg_get_viewdef(objid)
				|| (SELECT concat(relacl) FROM pg_class WHERE oid = objid)
			WHEN 'pg_opclass'::regclass THEN (
				SELECT (opcdefault, opcintype, pg_describe_object('pg_opfamily'::regclass, opcfamily, 0))::text
				FROM pg_opclass WHERE oid = objid)
			WHEN 'pg_event_trigger'::regclass THEN (
				SELECT (evtevent, evttags, evtenabled, evtfoid::regproc)::text
				FROM pg_event_trigger WHERE oid = objid)
		END
	FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
	WHERE deptype = 'e' AND extname = 'killidx' ORDER BY 1;

	-- The members of the operator families, and what each of them belongs to.
	SELECT pg_describe_object(classid, objid, 0) AS member, deptype,
		pg_describe_object(refclassid, refobjid, 0) AS owner
	FROM pg_depend WHERE classid IN ('pg_amop'::regclass, 'pg_amproc'::regclass)
	ORDER BY member, owner};
my $GRANTS = q{
	GRANT SELECT ON killidx_candidates TO monitor WITH GRANT OPTION;
	REVOKE SELECT ON killidx_activity FROM PUBLIC;
	GRANT EXECUTE ON FUNCTION killidx_sync_opclasses, killidx_stats TO monitor;
	REVOKE ALL ON FUNCTION killidx_switch_commands(regclass, text) FROM PUBLIC;};

sql($node, 'CREATE ROLE monitor');
my $fresh = new_database('fresh', "CREATE EXTENSION killidx; $GRANTS");
is( sql(
		$fresh, q{
		SELECT count(*) FROM pg_class WHERE relname ~ '^killidx_internal_';
		SELECT count(*) <= 30 FROM pg_proc WHERE proname ~ '^killidx_internal_'}),
	"0\nt",
	'there is no internal view, and there are few internal routines');

for my $version (qw(1.0 1.1))
{
	my $updated = new_database(
		'from_' . $version =~ s/\./_/r, qq{
		CREATE EXTENSION killidx VERSION '$version';
		$GRANTS
		CREATE TABLE t (a int);
		CREATE INDEX i ON t USING killidx (a);
		CREATE VIEW advice AS SELECT * FROM killidx_candidates;
		CREATE VIEW report AS
			SELECT a.index, levels, killidx_verify(index)::text AS verified,
				killidx_switch_commands(index, 'btree') <> '{}' AS can_switch,
				(killidx_clean(table_name)).indexes, killidx_sync_opclasses()
			FROM killidx_activity a, killidx_stats(index)});

	sql($updated, 'ALTER EXTENSION killidx UPDATE');
	is(sql($updated, q{SELECT extversion FROM pg_extension WHERE extname = 'killidx'}),
		'1.2', "the update from $version succeeds beside users' views and grants");
	is_deeply(
		[ split /\n/, sql($updated, $MEMBERS) ],
		[ split /\n/, sql($fresh, $MEMBERS) ],
		'and equals a new installation');
	is(sql($updated, 'TABLE advice; TABLE report'), 'i|1||t|1|0', 'the views still work');
}

# An event trigger makes the sync happen in the middle of an extension's script.
sub sync_after
{
	my ($tag) = @_;

	return qq{
		CREATE FUNCTION sync() RETURNS event_trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM public.killidx_sync_opclasses(); END';
		CREATE EVENT TRIGGER sync ON ddl_command_end WHEN TAG IN ('$tag')
		EXECUTE FUNCTION sync();};
}

my $MIRRORS = q{
	SELECT opcname, extname FROM pg_opclass c
	JOIN pg_am am ON am.oid = opcmethod
	LEFT JOIN pg_depend ON objid IN (c.oid, opcfamily) AND deptype = 'e'
	LEFT JOIN pg_extension e ON e.oid = refobjid
	WHERE amname = 'killidx' AND opcname IN ('citext_ops', 'money_ops') ORDER BY 1};
my $DROP_MONEY = q{
	ALTER EXTENSION killidx DROP OPERATOR CLASS money_ops USING killidx;
	ALTER EXTENSION killidx DROP OPERATOR FAMILY money_ops USING killidx;
	DROP OPERATOR FAMILY money_ops USING killidx;};
my %SCRIPTS = (
	ours => "CREATE EXTENSION killidx VERSION '1.0'; CREATE EXTENSION citext; $DROP_MONEY"
	  . sync_after('CREATE VIEW')
	  . q{ALTER EXTENSION killidx UPDATE TO '1.1'},
	theirs => "CREATE EXTENSION killidx; $DROP_MONEY"
	  . sync_after('CREATE AGGREGATE')
	  . 'CREATE EXTENSION citext');

for my $whose (sort keys %SCRIPTS)
{
	my $db = new_database($whose, $SCRIPTS{$whose});

	is( sql($db, $MIRRORS),
		"citext_ops|\nmoney_ops|killidx\nmoney_ops|killidx",
		"a sync in a script of $whose: only the server's classes become members");
	is( sql(
			$db, q{
			DROP EXTENSION citext CASCADE;
			SELECT count(*) FROM pg_extension WHERE extname = 'killidx'}),
		1,
		'and killidx outlives the other extension');
}

# The server rejects DROP OPERATOR CLASS IF EXISTS for a method that is missing, so
# a restore with --clean needs the extension in the target.
my $dump = $node->basedir . '/synced.dump';
sql(
	$fresh, q{
	CREATE EXTENSION citext;
	SELECT killidx_sync_opclasses();
	CREATE TABLE people AS SELECT 'Ann'::citext AS name;
	CREATE INDEX ON people USING killidx (name)});
$node->command_ok([ qw(pg_dump --format=custom --file), $dump, 'fresh' ], 'pg_dump');

my %TARGETS = (
	empty => [ 'SELECT', '-1' ],
	prepared => [ 'CREATE EXTENSION killidx', qw(--clean --if-exists -1) ]);
for my $name (sort keys %TARGETS)
{
	my ($preparation, @flags) = @{ $TARGETS{$name} };
	my $db = new_database($name, $preparation);

	$node->command_ok([ 'pg_restore', @flags, "--dbname=$name", $dump ],
		"pg_restore @flags, database $name");
	is(answer($db, 'only', q{SELECT name FROM people WHERE name = 'ANN'}),
		'Ann', 'the index ignores case');
}
$node->command_ok([ qw(pg_restore --clean --if-exists -1 --dbname=prepared), $dump ],
	'and once more over what was restored');

done_testing();
