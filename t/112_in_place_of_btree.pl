# Where the server takes a unique killidx in place of a btree from PostgreSQL 18 on,
# and where it still does not.  docs/compatibility.md has the table.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('node');
plan skip_all => 'this needs PostgreSQL 18' if $node->pg_version->major < 18;

my $db = session($node);

sql(
	$db, q{
	CREATE TABLE t (k int NOT NULL, n int);
	CREATE UNIQUE INDEX i ON t USING killidx (k);
	INSERT INTO t VALUES (1, 0), (2, 0)});

# Each case has its statements, and a pattern for their output and errors.
my %CASES = (
	'ON CONFLICT' =>
	  [ 'INSERT INTO t VALUES (1, 0) ON CONFLICT (k) DO UPDATE SET n = 7 RETURNING *', qr/^1\|7$/ ],
	'a target that names our class' => [
		q{CREATE OPERATOR CLASS own_ops FOR TYPE int USING killidx AS
			OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
			FUNCTION 1 btint4cmp(int, int);
		INSERT INTO t VALUES (1, 0) ON CONFLICT (k own_ops) DO NOTHING},
		qr/"own_ops" does not exist for access method "btree"/
	],
	'a primary key' => [ 'ALTER TABLE t ADD PRIMARY KEY USING INDEX i', qr/is not a b-?tree/ ],
	'a deferrable key' => [ 'ALTER TABLE t ADD UNIQUE USING INDEX i DEFERRABLE', qr/is not a b-?tree/ ],
	'an exclusion constraint' => [
		'ALTER TABLE t ADD EXCLUDE USING killidx (n WITH =)', qr/could not create exclusion constraint/
	],
	'both sides of a foreign key' => [
		q{CREATE TABLE child (k int REFERENCES t (k) ON DELETE CASCADE);
		CREATE INDEX ON child USING killidx (k);
		INSERT INTO child VALUES (1), (2);
		DELETE FROM t WHERE k = 2;
		TABLE child;
		INSERT INTO child VALUES (2)},
		qr/\A1\W.*Key \(k\)=\(2\) is not present/s
	],
	'a partitioned table' => [
		q{CREATE TABLE whole (k int) PARTITION BY HASH (k);
		CREATE TABLE part PARTITION OF whole FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		CREATE UNIQUE INDEX ON whole USING killidx (k);
		INSERT INTO whole VALUES (1), (1)},
		qr/Key \(k\)=\(1\) already exists/
	],
	'a concurrent refresh' => [
		q{CREATE MATERIALIZED VIEW v AS TABLE t;
		CREATE UNIQUE INDEX ON v USING killidx (k);
		UPDATE t SET n = 3;
		REFRESH MATERIALIZED VIEW CONCURRENTLY v;
		SELECT sum(n) FROM v},
		qr/^6$/
	]);

for my $name (sort keys %CASES)
{
	my ($statements, $expected) = @{ $CASES{$name} };

	like(join("\n", grep { $_ ne '' } $db->attempt("BEGIN; $statements; ROLLBACK")), $expected, $name);
}

#
# Logical replication
#

my $publisher = start_node('publisher', conf => 'wal_level = logical');
my $connection = $publisher->connstr . ' dbname=postgres';
my $retains = $node->pg_version->major >= 19;

for my $side ($publisher, $node)
{
	sql(
		$side, q{
		CREATE TABLE by_index (k int NOT NULL, n int);
		CREATE UNIQUE INDEX by_index_k ON by_index USING killidx (k);
		ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_k;
		CREATE TABLE by_row (k int, n int);
		CREATE INDEX by_row_k ON by_row USING killidx (k);
		ALTER TABLE by_row REPLICA IDENTITY FULL});
}
$node->append_conf('postgresql.conf', "track_commit_timestamp = on\nwal_retrieve_retry_interval = 100ms");
$node->restart;
sql($publisher, 'CREATE PUBLICATION everything FOR ALL TABLES');
sql($node,
	"CREATE SUBSCRIPTION copy CONNECTION '$connection' PUBLICATION everything WITH (copy_data = false"
	  . ($retains ? ', retain_dead_tuples)' : ')'));

for my $table (qw(by_index by_row))
{
	sql(
		$publisher, qq{
		INSERT INTO $table SELECT i, 0 FROM generate_series(1, 1000) i;
		UPDATE $table SET n = k WHERE k <= 100;
		DELETE FROM $table WHERE k > 900});
	$publisher->wait_for_catchup('copy');
	is(sql($node, using('seq') . "SELECT count(*), sum(n) FROM $table"), '900|5050', "$table is replicated");
}

# The worker reports its counts when it exits.
sql($node, 'ALTER SUBSCRIPTION copy DISABLE');
wait_until($node, q{SELECT count(*) = 2 FROM pg_stat_user_indexes WHERE relname ~ '^by_' AND idx_scan >= 200});

# The worker looks for a deleted row under SnapshotAny, which must pass over no mark.
SKIP:
{
	skip 'this server does not retain dead rows', 3 if !$retains;

	my $offset = -s $node->logfile;

	for my $table (qw(by_index by_row))
	{
		sql($node, "DELETE FROM $table WHERE k <= 500; VACUUM $table");
		answer($node, 'index', "SELECT sum(n) FROM $table WHERE k > 0") for 1 .. 2;
		sql($publisher, "UPDATE $table SET n = -1 WHERE k = 250");
	}
	cmp_ok(buffers($node, 'index', 'SELECT n FROM by_index WHERE k > 0 ORDER BY k LIMIT 1'),
		'<', 6, 'the entries are retired');
	sql($node, 'ALTER SUBSCRIPTION copy ENABLE');
	$publisher->wait_for_catchup('copy');
	ok($node->log_contains(qr/"public\.$_": conflict=update_deleted/, $offset), "$_: the deletion is found")
	  for qw(by_index by_row);
}

done_testing();
