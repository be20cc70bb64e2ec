# Every kind of record, for both formats of index and every format of WAL,
# replays to the primary's bytes.  Replay checks each record as it goes, and we
# compare whole pages as well, since its check masks some of their bits.
use strict;
use warnings;

use Killidx::Churn;
use Killidx::Test;
use Killidx::Wal;
use Test::More;

my $primary = start_wal_node('primary', conf => 'wal_keep_size = 1GB');
my $standby = start_standby($primary, 'standby');

# The kinds of record that changed our indexes,
# or only raised a conflict for one, since a place in the WAL.
sub logged
{
	my ($db, $start) = @_;
	my $files = sql(
		$db, q{
		SELECT string_agg(c.oid || '|' || relfilenode, '|') FROM pg_class c
		JOIN pg_am a ON a.oid = relam WHERE amname = 'killidx'});

	return sql(
		$db, qq{
		SELECT string_agg(DISTINCT (resource_manager || '/' || record_type) COLLATE "C", ' ')
		FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
		WHERE resource_manager NOT IN ('XLOG', 'Storage')
			AND (block_ref ~ '/($files) ' OR record_type = 'REUSE_PAGE')});
}

# Runs both workloads.  Returns the kinds of record.
sub replay
{
	my ($name, $format, $managers) = @_;
	my $writer = session($primary);
	my $reader = session($standby);
	my $start = sql($writer, 'SELECT pg_current_wal_insert_lsn()');

	sql($writer, "SET wal_consistency_checking = '$managers'");
	create_tables($writer, $format);
	create_wide_table($writer);
	sql($writer, $_->{sql}) for rounds();
	change_tables($writer);
	catch_up($writer, $standby);

	is_deeply(
		pages_of($reader, 'i', index_names()),
		pages_of($writer, 'i', index_names()),
		"$name: the standby has the primary's pages");
	all_verify($reader, $name);
	is(sql($reader, "SELECT killidx_format('numbers_k')"), $format, "$name: format kept");
	return logged($writer, $start);
}

my $GENERIC = 'Btree/REUSE_PAGE Generic/Generic';
my %BUILTIN_FOR = (1 => $GENERIC, 2 => "Btree/DELETE Btree/INSERT_LEAF $GENERIC");

# Without preloading, a request for compact records has no effect.
$primary->append_conf('postgresql.auto.conf', 'killidx.wal_format = compact');
$primary->restart;
for my $format (1, 2)
{
	my $kinds = replay("format $format, not preloaded", $format, 'generic, btree');
	is($kinds, $BUILTIN_FOR{$format}, "format $format, not preloaded: kinds of record");
}

# Preloading changes nothing, and the standby still needs no library.
sql($primary, q{LOAD 'killidx'; ALTER SYSTEM RESET killidx.wal_format});
$primary->append_conf('postgresql.conf', "shared_preload_libraries = 'killidx'");
$primary->restart;
is(replay('format 2, preloaded', 2, 'generic, btree'),
	$BUILTIN_FOR{2}, 'format 2, preloaded: kinds of record');

set_setting($primary, 'killidx.wal_format', 'generic');
for my $format (1, 2)
{
	my $kinds = replay("format $format, generic", $format, 'generic');
	is($kinds, $GENERIC, "format $format, generic: kinds of record");
}

$standby->append_conf('postgresql.conf', "shared_preload_libraries = 'killidx'");
$standby->restart;
set_setting($primary, 'killidx.wal_format', 'compact');
for my $format (1, 2)
{
	my $kinds = replay("format $format, compact", $format, 'killidx');

	is($kinds, join(' ', map { "killidx/$_" } record_types()),
		"format $format, compact: kinds of record");
}

# Each format of WAL goes on from the bytes that another has left.
for my $format (1, 2)
{
	create_tables(session($primary), $format);
	for my $wal_format (qw(builtin compact generic))
	{
		set_setting($primary, 'killidx.wal_format', $wal_format);
		change_tables(session($primary));
	}
	catch_up($primary, $standby);
	has_pages($standby, pages_of($primary, index_names()), "format $format, mixed: same pages");
	all_verify(session($standby), "format $format, mixed");
}

done_testing();
