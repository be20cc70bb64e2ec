# How much WAL a workload writes, the table's included, beside the same with a
# btree.  Page images are off, since they would hide the difference.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main', preload => 1, conf => 'full_page_writes = off');

my $ROWS = 20_000;
my $SERIES = "FROM generate_series(1, $ROWS) n";
my $QUEUE = q{
	DO $$ BEGIN FOR n IN 1 .. 1500 LOOP
		INSERT INTO t VALUES (1000 + n); COMMIT;
		DELETE FROM t WHERE ctid =
			(SELECT ctid FROM t ORDER BY k LIMIT 1 FOR UPDATE SKIP LOCKED);
		COMMIT;
	END LOOP; END $$};
my $COUNTERS = q{
	INSERT INTO t SELECT generate_series(1, 20), 0;
	SET client_min_messages = error;
	DROP INDEX i; CREATE UNIQUE INDEX ON t USING METHOD (k); CREATE INDEX ON t USING METHOD (hits)};
my $UPDATES = q{
	DO $$ BEGIN FOR n IN 1 .. 3000 LOOP
		UPDATE t SET hits = hits + 1 WHERE k = 1 + abs(hashint4(n)) % 20; COMMIT;
	END LOOP; END $$};
my $THINNED = qq{
	INSERT INTO t SELECT abs(hashint4(n)) % 10, 'x' $SERIES; REINDEX TABLE t;
	DELETE FROM t WHERE (ctid::text::point)[1]::integer % 3 = 0};

# The name, the key's type, the statements, the limits for builtin and compact WAL,
# and what to do beforehand.
my @workloads = (
	[ 'random', 'integer', "INSERT INTO t SELECT hashint4(n) $SERIES", 1.15, 1.05 ],
	[ 'ascending', 'integer', "INSERT INTO t SELECT n $SERIES", 1.05, 1.05 ],
	[ 'uuid', 'uuid', "INSERT INTO t SELECT md5(n::text)::uuid $SERIES", 1.15, 1.05 ],
	[ 'text', 'text', "INSERT INTO t SELECT left(md5(n::text), 8 + n % 24) $SERIES", 1.2, 1.05 ],
	[ 'posting lists', 'integer', "INSERT INTO t SELECT hashint4(n) % 500 $SERIES", 1.55, 1.05 ],
	[ 'descending lists', 'bigint', "INSERT INTO t SELECT -n / 5 $SERIES", 1.3, 1.05 ],
	[ 'a queue', 'bigint', $QUEUE, 1.2, 1.2, 'INSERT INTO t SELECT generate_series(1, 1000)' ],
	[ 'hot updates', 'integer, hits bigint', $UPDATES, 1.2, 1.15, $COUNTERS ],
	[
		'VACUUM', 'bigint', 'VACUUM t', 1.2, 1.3,
		"INSERT INTO t SELECT hashint4(n) $SERIES; DELETE FROM t WHERE k % 5 = 0"
	],
	[ 'VACUUM of posting lists', 'bigint, c text', 'VACUUM t', 2.25, 1.3, $THINNED ],
	[
		'the middle of posting lists', 'bigint, c text',
		"INSERT INTO t SELECT abs(hashint4(-n)) % 10, 'x' $SERIES WHERE n % 3 = 0",
		2, 1.05, "$THINNED; VACUUM t"
	]);

sub create_table
{
	my ($db, $type, $method) = @_;

	return sql($db,
		"DROP TABLE IF EXISTS t; CREATE TABLE t (k $type); CREATE INDEX i ON t USING $method (k)");
}

sub wal_bytes
{
	my ($db, $method, $workload) = @_;
	my (undef, $type, $statements, undef, undef, $setup) = @{$workload};

	create_table($db, $type, $method);
	sql($db, $setup =~ s/METHOD/$method/gr) if $setup;
	my $start = sql($db, 'SELECT pg_current_wal_insert_lsn()');
	return sql($db, "$statements; SELECT pg_current_wal_insert_lsn() - '$start'");
}

for my $format (qw(builtin compact))
{
	set_setting($node, 'killidx.wal_format', $format);
	my $db = session($node);

	sql($db, using('index'));
	for my $workload (@workloads)
	{
		my $ratio = wal_bytes($db, 'killidx', $workload) / wal_bytes($db, 'btree', $workload);
		my $name = "$workload->[0], $format";

		cmp_ok($ratio, '<=', $workload->[ $format eq 'builtin' ? 3 : 4 ],
			sprintf '%s: %.2f times btree\'s WAL', $name, $ratio);
	}
}

# Format 2 works out the order of inserts afterwards, and should split as well as
# format 1, which follows it as it happens.
my $db = session($node);
for my $key ('n', '-n', 'n % 4 * 100000 + n', 'n % 4 * 100000 + n + n % 400 / 399 * 40',
	'n + hashint4(n) % 20', 'hashint4(n)')
{
	my @leaves;

	for my $format (1, 2)
	{
		sql($db, "SET killidx.test_format = $format");
		create_table($db, 'integer', 'killidx');
		sql($db, "INSERT INTO t SELECT $key $SERIES");
		push @leaves, stat_of($db, 'i', 'leaf_pages');
	}
	cmp_ok($leaves[1], '<=', 1.03 * $leaves[0], "keys $key take @leaves leaves");
}

done_testing();
