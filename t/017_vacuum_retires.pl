# Without preloading, VACUUM retires and summarises the entries that an old
# snapshot keeps it from removing, and costs no more than btree's otherwise.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $primary = start_node('primary');
my $standby = start_standby($primary, 'standby');
my ($db, $old) = map { session($primary) } 1 .. 2;

# Runs VACUUM, and returns how many blocks of the table and of the index it read.
sub vacuum_reads
{
	my $reads = q{SELECT pg_stat_force_next_flush() \g /dev/null
		SELECT heap_blks_hit + heap_blks_read, idx_blks_hit + idx_blks_read
		FROM pg_statio_user_tables WHERE relname = 'jobs'};
	my @before = split /\|/, sql($db, $reads);

	sql($db, 'VACUUM jobs');
	my @after = split /\|/, sql($db, $reads);
	return map { $after[$_] - $before[$_] } 0, 1;
}

sql($db, q{
	CREATE TABLE jobs AS SELECT n AS id, repeat('x', 100) AS body FROM generate_series(1, 100000) n;
	CREATE INDEX jobs_id ON jobs USING killidx (id)});
my $index_pages = sql($db, "SELECT pg_relation_size('jobs_id') / 8192");
my $heap_pages = sql($db, "SELECT pg_relation_size('jobs') / 8192");

my (undef, $index_reads) = vacuum_reads();
cmp_ok($index_reads, '<=', 2, 'with no deleted row, the index is not read');

sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, using('seq') . 'DELETE FROM jobs WHERE id <= 50000');
sql($db, 'SET killidx.retire = off; VACUUM jobs');
my ($servers_reads) = vacuum_reads();
sql($db, 'RESET killidx.retire; ANALYZE jobs');
is(stat_of($db, 'jobs_id', 'retired_entries'), 0, 'killidx.retire turns it off, and ANALYZE does none');

# Half of the leaves get a summary, which takes three buffers.
(my $heap_reads, $index_reads) = vacuum_reads();
is(stat_of($db, 'jobs_id', 'retired_entries'), 50000, 'VACUUM retires what it cannot remove');
cmp_ok($index_reads, '<', 2.6 * $index_pages, 'reading the index once');

# In the half that is not all-visible, we look and then confirm.
cmp_ok($heap_reads - $servers_reads, '<', 1.2 * $heap_pages, 'and no all-visible page of the table');
verifies($db, 'jobs_id', 'the index is sound');

catch_up($primary, $standby);
my $first = 'SELECT * FROM jobs ORDER BY id LIMIT 10';
my $buffers = buffers(session($standby), 'index', $first);
note "the standby's first ten rows take $buffers buffers";
cmp_ok($buffers, '<=', 20, 'a standby skips the deleted rows');
index_agrees($standby, $first, 'and finds the right ones', 'index');

my $lsn = sql($db, 'SELECT pg_current_wal_insert_lsn()');
(undef, $index_reads) = vacuum_reads();
cmp_ok($index_reads, '<', 0.55 * $index_pages, 'the next VACUUM skips what is summarised');
sql($db, "SELECT pg_logical_emit_message(true, 'end', '')");
my ($records) = PostgreSQL::Test::Utils::run_command([
	$primary->installed_command('pg_waldump'), '-p', $primary->data_dir . '/pg_wal',
	'-s', $lsn, '-e', sql($db, 'SELECT pg_current_wal_flush_lsn()') ]);
my $file = sql($db, "SELECT pg_relation_filenode('jobs_id')");
like($records, qr/LogicalMessage/, 'the WAL can be read');
unlike($records, qr{/$file blk}, 'and has nothing for the index');

# This comes only now, since a scan on the primary would make summaries itself.
is(answer($old, 'index', 'SELECT count(body) FROM jobs WHERE id > 0'),
	100000, 'the old snapshot keeps its rows');

# A parallel worker may be the one to do it.
sql($db, using('seq') . q{
	CREATE INDEX jobs_hash ON jobs USING killidx (hashint4(id));
	DELETE FROM jobs WHERE id > 99000;
	SET min_parallel_index_scan_size = 0;
	VACUUM (PARALLEL 1) jobs});
is(stat_of($db, $_, 'retired_entries'), 51000, "a parallel VACUUM retires in $_")
  for qw(jobs_id jobs_hash);

sql($old, 'COMMIT');
sql($db, 'VACUUM jobs');
is(stat_of($db, 'jobs_id', 'entries'), 49000, 'the entries go once the snapshot has ended');

done_testing();
