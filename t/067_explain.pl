# EXPLAIN (ANALYZE, VERBOSE) says what each scan skipped, marked and had to read.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my ($db, $old) = (session($node), session($node));
plan skip_all => 'the server has no hook for it' if sql($db, 'SHOW server_version_num') < 180_000;

my @labels = ('Entries Skipped', 'Subtrees Skipped', 'Entries Read for Old Snapshot', 'Entries Marked',
	'Entries Removed');
my $query = 'SELECT count(k) FROM t WHERE k > (SELECT 0)';

# The counts of a plan's one killidx scan, in the order of the labels.
sub counts
{
	my ($session, $kind, $statement, $pattern) = @_;
	my $json = sql($session, using($kind) . "EXPLAIN (ANALYZE, VERBOSE, FORMAT json) $statement");
	my @nodes = (decode_json($json)->[0]{Plan});

	die "unexpected plan: $json\n" if $pattern && $json !~ $pattern;
	while (my $plan = shift @nodes)
	{
		return join ' ', @{$plan}{@labels} if $plan->{'Index Name'};
		push @nodes, @{ $plan->{Plans} // [] };
	}
	die "no index is scanned: $json\n";
}

# Half of the rows are deleted beside an old snapshot.
sub prepare
{
	my ($key, $condition) = @_;

	sql($old, 'ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ');
	sql(
		$db, using('seq') . qq{
		DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT $key AS k, i FROM generate_series(1, 20000) i;
		CREATE INDEX t_k ON t USING killidx (k); ANALYZE t});
	sql($old, 'SELECT');
	sql($db, "DELETE FROM t WHERE $condition");
	return;
}

sql($_, 'SET client_min_messages = error') for $db, $old;
for my $case (['index', 'i'], ['only', 'i / 100 + 1'], ['bitmap', 'i * 7919 % 20000 + 1'])
{
	my ($kind, $key) = @{$case};

	prepare($key, 'i % 2 = 0');
	my $marked = (split / /, counts($db, $kind, $query))[3];
	ok($marked > 0 && $marked == stat_of($db, 't_k', 'retired_entries'), "$kind: marked");
	sql($db, "SELECT killidx_clean('t')");
	is(counts($db, $kind, $query), '10000 0 0 0 0', "$kind: skipped");
	is(counts($old, $kind, $query), '0 0 10000 0 0', "$kind: read for an old snapshot");
	sql($old, 'ROLLBACK; SELECT txid_current()');
	my $removed = (split / /, counts($db, $kind, $query))[4];
	ok($removed > 0 && $removed == 20_000 - stat_of($db, 't_k', 'entries'), "$kind: removed");
}

prepare('i', 'i <= 10000');
my $first = 'SELECT * FROM t ORDER BY k LIMIT 1';
like(counts($db, 'index', $first), qr/^0 0 0 10000 0$/, 'marks made as the scan ends are counted');
like(counts($db, 'index', $first), qr/^\d+ [1-9]\d* 0 0 0$/, 'so are skipped subtrees');

my %shown_as = (text => qr/^ +Subtrees Skipped: \d+$/m, xml => qr/<Entries-Marked>0</, yaml => qr/Entries Marked: 0/);
like(sql($db, "EXPLAIN (ANALYZE, VERBOSE, FORMAT $_) $first"), $shown_as{$_}, "format $_") for sort keys %shown_as;
unlike(sql($db, "EXPLAIN ($_) $first"), qr/Skipped/, "EXPLAIN ($_) does not change") for qw(ANALYZE VERBOSE);
unlike(sql($db, 'EXPLAIN (ANALYZE, VERBOSE) SELECT FROM pg_class WHERE oid = 1'), qr/Skipped/, 'nor does a btree scan');

# Only the workers scan.
prepare('i', 'i % 2 = 0');
sql(
	$db, q{
	SELECT killidx_clean('t');
	CREATE TABLE probes AS SELECT generate_series(1, 20000) AS k; ANALYZE probes;
	SET parallel_leader_participation = off; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
	SET min_parallel_index_scan_size = 0; SET min_parallel_table_scan_size = 0});
my $launched = qr/"Workers Launched": [1-9]/;
is(counts($db, $_, 'SELECT count(k) FROM t WHERE k > 0', $launched), '10000 0 0 0 0', "parallel $_ scan")
  for qw(index only bitmap);
sql($db, 'SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off');
like(
	sql($db, using('index') . 'SET enable_seqscan = on;
		EXPLAIN (ANALYZE, VERBOSE) SELECT count(i) FROM probes LEFT JOIN t USING (k)'),
	qr/Workers Launched: [1-9].*Entries Skipped: 10000\b/s,
	"the inner side of the workers' join");

done_testing();
