# One backend waits at a stop point while another changes the tree under it.
use strict;
use warnings;

use Killidx::Churn;
use Killidx::Test;
use Test::More;

my $node = start_node('node', preload => 1);
my $db = session($node);
my $paused = session($node);

my $HANDS_OFF = 'SET killidx.kill_tuples = off; SET killidx.retire = off;';

sub delete_rows
{
	my ($condition) = @_;
	return sql($db, using('seq') . "DELETE FROM t WHERE k::integer $condition");
}

# The entries that VACUUM has missed would point at the rows that come next.
sub vacuum_missed_nothing
{
	my ($name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	resume($paused);
	is( stat_of($db, 'i', 'entries'),
		answer($db, 'seq', 'SELECT count(*) FROM t'),
		"$name: VACUUM missed no entry");
	sql($db, add_rows(9001, 9700));
	is_sound($db, $name);
	return;
}

# Leaves ahead of VACUUM split, and the only free pages are behind it.
create_wide_table($db);
sql($db, add_rows(2, 1200, 2));
delete_rows('<= 500');
sql($db, scan_all(2));
cmp_ok(stat_of($db, 'i', 'free_pages'), '>', 10, 'low blocks are free');
delete_rows('% 6 = 0');
pause_at($paused, 'vacuum-before-block', 20, 'VACUUM t');
sql($db, $HANDS_OFF . add_rows(801, 1199, 2) . 'RESET ALL');
vacuum_missed_nothing('splits');

# A scan removes all entries but a few that it does not read.  Merges would take
# those into the first leaf, and a collapse into the root.
for my $case ([ 'merges', 5, '% 10 <> 0' ], [ 'root collapse', 1, '<> 3' ])
{
	my ($name, $passes, $read) = @{$case};
	my $scan = qq{
		SELECT count(*) FROM t WHERE k = ANY (ARRAY(
			SELECT wide(n) FROM generate_series(1, 600) n WHERE n $read));};

	create_wide_table($db);
	sql($db, add_rows(1, 600));
	delete_rows('> 1');
	pause_at($paused, 'vacuum-before-block', $passes, 'VACUUM t');
	sql($db, using('index') . $scan x 2);
	cmp_ok(stat_of($db, 'i', 'entries'), '<', 100, "$name: the scan removed entries");
	vacuum_missed_nothing($name);
}

# An index-only cursor has copied entries from a leaf that is then freed.
{
	my $query = 'SELECT k::integer FROM t WHERE k >= wide(18) ORDER BY t.k';

	create_wide_table($db);
	sql($db, add_rows(1, 100) . 'REINDEX INDEX i; VACUUM t');
	delete_rows('BETWEEN 20 AND 90 OR k::integer < 17');
	my $expected = answer($db, 'seq', $query);
	my $cursor = session($node);

	sql($cursor, $HANDS_OFF);
	answer($cursor, 'only', $query);
	my $head = sql($cursor, "BEGIN; DECLARE c CURSOR FOR $query; FETCH 1 FROM c");
	sql($db, scan_all(2));
	cmp_ok(stat_of($db, 'i', 'free_pages'), '>=', 4, "the cursor's leaf is freed");

	$paused->start('VACUUM (INDEX_CLEANUP on) t');
	wait_until(
		$db, q{
		SELECT query LIKE 'VACUUM (%' AND (state = 'idle' OR wait_event ~ '^Buffer(Pin|Cleanup)')
		FROM pg_stat_activity WHERE pid = } . $paused->pid);
	is("$head\n" . sql($cursor, 'FETCH ALL FROM c; COMMIT'),
		$expected, 'an index-only cursor returns no vacuumed row');
	$paused->finish;
}

# A reader is on its way to a page, which splits or is freed and used elsewhere.
my %changes = (
	split => $HANDS_OFF . add_rows(2001, 3999, 5) . 'RESET ALL',
	freed => scan_all(2),
	reused => scan_all(2) . add_rows(7001, 7600),
	'reused nearby' => scan_all(2) . add_rows(2701, 3299, 2));
my %queries = (
	forward => 'SELECT k::integer FROM t WHERE k >= wide(3000) ORDER BY t.k',
	backward => 'SELECT k::integer FROM t WHERE k <= wide(3000) ORDER BY t.k DESC');

sub create_sparse_table
{
	create_wide_table($db);
	sql($db, add_rows(10, 6000, 10));
	delete_rows('% 200 <> 0');
	return;
}

# One test: the query waits at a stop point during the change, and then gives the
# answer that a sequential scan gave before.
sub outlasts
{
	my ($query, $stop, $change, $name) = @_;
	my $expected = answer($db, 'seq', $query);

	die "the index is not used by $query"
	  if sql($paused, using('index') . "EXPLAIN $query") !~ /Index Scan/;
	pause_at($paused, @{$stop}, $query);
	$change->();
	my ($rows, $damage) =
	  (resume($paused), ($db->attempt("SELECT killidx_verify('i', true)"))[1]);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($rows . $damage, $expected, "$name, at @{$stop}");
}

# After some of these probes, the backend descends through its copies of pages.
my $PROBES = q{
	SELECT n, (SELECT count(*) FROM t WHERE k = wide(n))
	FROM generate_series(10, 6000, 10) n};

for my $name (sort keys %changes)
{
	my $change = sub { sql($db, $changes{$name}) };

	for my $stop (
		[ 'descend-between-levels', 0 ],
		[ 'descend-between-levels', 1 ],
		[ 'scan-before-leaf', 1 ],
		[ 'scan-before-leaf', 2 ],
		[ 'scan-before-tidy', 1 ],
		[ 'merge-begin', 1 ])
	{
		for my $direction (sort keys %queries)
		{
			create_sparse_table();
			outlasts($queries{$direction}, $stop, $change, "$name under a $direction scan");
		}
	}

	create_sparse_table();
	sql($paused, $HANDS_OFF);
	outlasts($PROBES, [ 'descend-through-copies', 20 ], $change, "$name under probes");

	for my $stop (
		[ 'descend-between-levels', 0 ],
		[ 'descend-between-levels', 1 ],
		[ 'split-begin', 0 ],
		[ 'split-begin', 20 ])
	{
		create_sparse_table();
		pause_at($paused, @{$stop}, add_rows(3001, 3500));
		$change->();
		resume($paused);
		is_sound($db, "$name under an insert, at @{$stop}");
	}
	sql($paused, 'RESET ALL');
}

# A descent is skipping summarised runs, which take inserts or are removed.
my $holder = session($node);
for my $name ('split', 'reused nearby')
{
	for my $passes (0 .. 3)
	{
		for my $direction (sort keys %queries)
		{
			create_wide_table($db);
			sql($db, add_rows(4, 6000, 4));
			sql($holder, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
			delete_rows('NOT IN (8, 1000, 2600, 3400, 5000, 5996)');
			sql($db, scan_all(3));
			outlasts(
				$queries{$direction},
				[ 'descend-between-levels', $passes ],
				sub {
					sql($holder, 'COMMIT');
					sql($db, "SELECT txid_current(); $changes{$name}");
				},
				"$name under a $direction scan that skips");
		}
	}
}

# A rival gets in while an insert has let go of its leaf to split it.
create_wide_table($db);
sql($db,
	'SET client_min_messages = error; DROP INDEX i;'
	  . add_rows(10, 1000, 10)
	  . 'CREATE UNIQUE INDEX i ON t USING killidx (k) WITH (fillfactor = 100)');
pause_at($paused, 'split-begin', 0, add_rows(55, 55));
sql($db, add_rows(55, 55));
like(eval { resume($paused) } // $@, qr/duplicate key/, 'uniqueness is checked again');

# A scan has noted a dead entry, and a new row takes over its key and TID.
for my $kind ('', 'UNLOGGED')
{
	for my $commit_first (0, 1)
	{
		my $name = "$kind table, new row " . ($commit_first ? 'committed' : 'pending');
		my $inserter = session($node);
		my $tid = sql(
			$db, using('seq') . qq{
			CREATE $kind TABLE n (k integer) WITH (fillfactor = 10);
			INSERT INTO n SELECT generate_series(1, 30);
			ALTER TABLE n SET (fillfactor = 100);
			CREATE INDEX ni ON n USING killidx (k);
			DELETE FROM n WHERE k = 20 RETURNING ctid});

		pause_at($paused, 'scan-before-tidy', 0,
			using('index') . 'SELECT count(*) FROM n WHERE k >= 20');
		sql($db, 'VACUUM (INDEX_CLEANUP on, TRUNCATE off) n');
		is(sql($inserter, 'BEGIN; INSERT INTO n VALUES (20) RETURNING ctid'),
			$tid, "$name: the TID is reused");
		sql($inserter, 'COMMIT') if $commit_first;
		resume($paused);
		sql($inserter, 'COMMIT') unless $commit_first;
		is(answer($db, 'index', 'SELECT k FROM n WHERE k = 20'), 20, "$name: no mark");
		sql($db, 'DROP TABLE n');
	}
}

# A bitmap scan has asked the heap about scattered rows, with no leaf locked.  If
# VACUUM freed their TIDs now, the marks would land on the rows that come next.
# Half of the rows stay, so that the leaves that the scan has read are not merged away.
{
	my $vacuum = session($node);
	my $query = 'SELECT count(*) FROM n WHERE k >= 0';

	sql(
		$db, using('seq') . qq{
		CREATE TABLE n (k integer) WITH (fillfactor = 10);
		INSERT INTO n SELECT i * 7919 % 4000 FROM generate_series(1, 4000) i;
		CREATE INDEX ni ON n USING killidx (k); DELETE FROM n WHERE k % 2 = 0});
	pause_at($paused, 'postponed-before-marks', 0, using('bitmap') . $query);
	$vacuum->start('VACUUM (INDEX_CLEANUP on, TRUNCATE off) n');
	wait_until(
		$db, q{
		SELECT query LIKE 'VACUUM (%' AND (state = 'idle' OR wait_event = 'page')
		FROM pg_stat_activity WHERE pid = } . $vacuum->pid);
	sql($db, 'INSERT INTO n SELECT generate_series(0, 3999, 2)');
	is(resume($paused), 2000, 'postponed marks: the scan sees no new row');
	$vacuum->finish;
	is(answer($db, 'index', $query), 4000, 'postponed marks: none is on a new row');
	sql($db, 'DROP TABLE n');
}

# Of three leaves, an insert holds the last.  Merging the others needs it too.
create_wide_table($db);
sql($db, add_rows(1, 45) . 'REINDEX INDEX i');
delete_rows('<= 30');
pause_at($paused, 'change-before-commit', 0, add_rows(46, 46));
is(answer($db, 'index', 'SELECT k FROM t WHERE k <= wide(30)'),
	'', 'a scan does not wait to merge');
resume($paused);
is(stat_of($db, 'i', 'entries, leaf_pages'), '16|3', 'it removed entries only');
sql($db, scan_all());
cmp_ok(stat_of($db, 'i', 'leaf_pages'), '<', 3, 'the next scan merges');

# Reading a clean table locks nothing exclusively, and logs nothing.
create_wide_table($db);
sql($db, add_rows(1, 600) . 'VACUUM t');
sql($paused,
	q{SET killidx.stop_action = error; SET killidx.stop_after = 0;
	SET killidx.stop_at = 'lock-exclusive'});
for my $kind (qw(index only bitmap))
{
	my $query = "SELECT k FROM t WHERE k > '' ORDER BY k";

	answer($paused, $kind, $query);
	unlike(sql($paused, "EXPLAIN (ANALYZE, WAL) $query"),
		qr/WAL:/, "a clean read is free: $kind");
}
delete_rows('< 100');
like(($paused->attempt(scan_all()))[1],
	qr/injected failure/, 'an exclusive lock would have been noticed');

done_testing();
