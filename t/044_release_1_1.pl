# What release 1.1 (commit b403413) stored, and programs written for it, keep working.
use strict;
use warnings;

use Killidx::Release;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

# The testing build can make indexes of format 1.  trace_edits.c is linked in.
my $release = build_release('1.1', 'PROFILE=-DKILLIDX_TESTING',
	'SHLIB_LINK=-Wl,--wrap=ki_apply_edit,--wrap=ki_apply_insert');
my $primary = start_release('1.1', $release);

like(
	run_old_programs($primary, '1.0', '1.1'),
	qr/^switched\|[^\n]*USING killidx.*^alert\|.*^blocking\|[^\n]*USING killidx/ms,
	'the programs do their work on 1.1');

my @wal_formats = qw(generic builtin compact);
store_indexes($primary, [ 1, 2 ], \@wal_formats);

my %records_of = (
	generic => 'Generic REUSE_PAGE',
	builtin => 'Generic REUSE_PAGE',
	compact => 'COLLAPSE_ROOT DEDUPLICATE INSERT MERGE SPLIT SPLIT_ROOT SUMMARY TIDY VACUUM');

# Each kind of edit with its flags.  A star says that it laid the page out afresh.
# Those that remove entries can do without, except in compact WAL for format 1.
my @edits = qw(01:0* 02:0 02:1 03:0 03:1 03:2* 03:4* 03:5* 03:8* 04:0* 05:0* 06:0* 07:0*
  08:0 09:0 10:0 10:1 11:0 11:1);
my @in_place = qw(03:2 03:4 03:5 05:0);
my $log = slurp_file($primary->logfile);

for my $format (1, 2)
{
	for my $wal_format (@wal_formats)
	{
		my $name = "${format}_$wal_format";
		my %made = map { $_ => 1 } $log =~ /edit of \w+_${name}_i: (\S+)/g;

		is( logged($primary, qr/$name/, 'record_type'),
			$name eq '2_builtin' ? 'Generic INSERT_LEAF REUSE_PAGE' : $records_of{$wal_format},
			"format $format, $wal_format: 1.1 wrote every type of record");
		is( join(' ', sort keys %made),
			join(' ', sort @edits, $name eq '1_compact' ? () : @in_place),
			"format $format, $wal_format: 1.1 made every kind of edit");
	}
}

upgrade($primary);
serves_old_programs($primary);

sql($primary, 'ALTER EXTENSION killidx UPDATE');
is( sql(
		$primary, q{
		SELECT DISTINCT split_part(index::text, '_', 2), killidx_format(index)
		FROM killidx_activity ORDER BY 1}),
	"1|1\n2|2",
	'each index keeps its format');
all_are_sound($primary, 'updated');

# Without preloading, a session that still runs 1.1 can work beside new ones.  While
# VACUUM waits, a new session moves deleted rows' entries to a block behind it, and
# the old session moves them on from there.
my $mixed = start_node('mixed');
sql($mixed, q{UPDATE pg_proc SET probin = 'killidx' WHERE probin = '$libdir/killidx'});
my ($old, $new, $vacuum) = map { session($mixed) } 1 .. 3;
my $hands_off = 'SET killidx.kill_tuples = off; SET killidx.retire = off;';

sql($old, "SET dynamic_library_path = '$release'; LOAD 'killidx'; $hands_off");
is(sql($old, q{SELECT count(*) FROM pg_settings WHERE name = 'killidx.assist_keys'}),
	0, 'one session runs 1.1');
sql(
	$new, qq{
	$hands_off
	CREATE TABLE t AS SELECT 1000 * generate_series(1, 30000) AS k;
	CREATE INDEX i ON t USING killidx (k);
	DELETE FROM t WHERE k + 0 < 10000000;
	VACUUM t;
	DELETE FROM t WHERE k + 0 > 25000000 AND k % 2000 = 0});
pause_at($vacuum, 'vacuum-before-block', 50, 'VACUUM (INDEX_CLEANUP on) t');
sql($new, "INSERT INTO t SELECT $_ + 2 * generate_series(1, 100)") for 27_000_001, 28_000_001;
sql($old, 'INSERT INTO t SELECT generate_series(26800501, 28200001, 1000)');
resume($vacuum);
is(stat_of($new, 'i', 'entries'), answer($new, 'seq', 'SELECT count(*) FROM t'),
	'VACUUM misses no entry that it has moved');

done_testing();
