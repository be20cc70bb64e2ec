# A parallel query can be what loads the library.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('node');
sql(
	$node, q{
	CREATE TABLE t AS SELECT 1 AS k;
	CREATE INDEX ON t USING killidx (k);
	CREATE FUNCTION first_key() RETURNS int LANGUAGE plpgsql PARALLEL SAFE STABLE
	AS 'BEGIN RETURN (SELECT min(k) FROM t); END'});

# Give each setting a value in the configuration file, and each switch a new one.
my $settings = q{
	SELECT string_agg(format('%s = %L', name, setting), E'\n' ORDER BY name)
	FROM pg_settings WHERE name LIKE 'killidx.%'};
my $wanted = sql($node, "LOAD 'killidx'; $settings") =~ s/'on'/'off'/gr;
like($wanted, qr/^killidx.retire = 'off'$/m, 'the settings are listed');
$node->append_conf('postgresql.conf', "$wanted\nshared_preload_libraries = ''");
$node->restart;

my $force = $node->pg_version < 16 ? 'force_parallel_mode' : 'debug_parallel_query';
for my $workers (0, 1)
{
	my (undef, $stdout, $stderr) = $node->psql(
		'postgres', qq{
		SET $force = on;
		SET max_parallel_workers = $workers;
		SELECT count(*) FROM pg_settings WHERE name LIKE 'killidx.%';
		SELECT first_key() FROM generate_series(1, 1);
		SELECT first_key() FROM generate_series(1, 1);
		LOAD 'killidx';
		$settings});

	is($stderr, '', "with $workers workers, a parallel query loads the library silently");
	is($stdout, "0\n1\n1\n$wanted", 'and the configured values hold');
}

done_testing();
