# What release 1.0 stored, and programs written for it, keep working.
#
# A primary runs the real 1.0 library, and is upgraded as the manual says.  First a
# standby with the current code replays its WAL, and compares each page that it
# makes with 1.0's.  Then the primary crashes, and recovers with the current code.
use strict;
use warnings;

use Killidx::Manual;
use Killidx::Release;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $release = build_release('1.0');
my $primary = start_node(
	'primary',
	preload => 1,
	init => { extra => [qw(--data-checksums --no-locale --encoding=UTF8)] },
	conf => q{
	killidx.cleaner_share = 20
	killidx.cleaner_memory = 4MB
	checkpoint_timeout = 1h
	bgwriter_lru_maxpages = 0
	shared_buffers = 64MB
	wal_keep_size = 1GB});

# The objects of 1.0 are made by the script that is installed now.  That has
# gained casts, so that no other role's function can take the place of ours.
sub script_in
{
	my ($folder) = @_;
	my $script = slurp_file("$folder/killidx--1.0.sql");

	return [ split ' ', $script =~ s/::regclass//gr ];
}

is_deeply(script_in($primary->config_data('--sharedir') . '/extension'),
	script_in($release), 'the script of 1.0 is as it was released, but for casts');

sql($primary, 'CREATE DATABASE app');
create_release_objects($primary, $_, '1.0') for qw(postgres app);
$primary->append_conf('postgresql.conf', library_setting($release));
$primary->restart;
is(sql($primary, "SELECT enumvals FROM pg_settings WHERE name = 'killidx.wal_format'"),
	'{compact,generic}', 'the primary runs the library of 1.0');

#
# Programs
#

sub run_script
{
	my ($database, $name) = @_;
	return $primary->safe_psql($database, slurp_file(release_file('1.0', $name)));
}

my @interface = split /\n/, run_script('app', 'interface.sql');
my $output = run_script('app', 'program.sql');
note $output;
like($output, qr/^candidate\|queue_order\|.*^switched\|[^\n]*USING killidx.*^found\|Ann/ms,
	'the program does its work on 1.0');

sub serves_old_programs
{
	my ($database, $name) = @_;
	my %offered = map { $_ => 1 } split /\n/, run_script($database, 'interface.sql');

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply([ grep { !$offered{$_} } @interface ], [], "$name: the interface is whole");
	is_deeply([ split /\n/, run_script($database, 'program.sql') ],
		[ split /\n/, $output ], "$name: the program prints the same");
	return;
}

#
# Indexes and WAL
#

# Each table has a column "k", and an index named after the table.  A page holds
# about 19 wide keys, so that a few hundred rows make three levels.
my %KEY_OF = (wide => q{lpad((%s)::text, 400, '0') COLLATE "C"}, narrow => '(%s)::bigint');
my @tables;

sub add
{
	my ($table, $number, $from, $to) = @_;
	my $key = sprintf $KEY_OF{ $table =~ s/_.*//r }, $number;

	return "INSERT INTO $table SELECT $key FROM generate_series($from, $to) n;";
}

sub remove
{
	my ($table, $condition) = @_;
	return using('seq') . "DELETE FROM $table WHERE k::integer $condition;";
}

sub scan
{
	my ($table, $times) = @_;
	return using('index') . "SELECT count(v) FROM (TABLE $table ORDER BY k) t;" x $times;
}

sub create_table
{
	my ($table) = @_;
	my $key = sprintf $KEY_OF{ $table =~ s/_.*//r }, 0;

	push @tables, $table;
	return qq{
		CREATE TABLE $table WITH (vacuum_truncate = off) AS SELECT $key AS k, 0 AS v LIMIT 0;
		ALTER TABLE $table ALTER k SET STORAGE PLAIN;
		CREATE INDEX ${table}_i ON $table USING killidx (k);};
}

# Grows a tree, collapses it and grows it again.  Leaves posting lists, one of
# them with rows added in its middle, dead entries and free pages.
sub churn
{
	my ($table) = @_;

	return join '',
	  add($table, 'n * 389 % 600', 1, 600),
	  remove($table, '<> 599'), scan($table, 3), "VACUUM $table;",
	  add($table, 'n', 1, 1200),
	  add($table, '2000 + n % 3', 1, 900),
	  remove($table, '= 2001'), "VACUUM $table;",
	  add($table, '2000 + n % 3', 1, 300),
	  remove($table, '< 200'), scan($table, 2),
	  remove($table, 'BETWEEN 200 AND 215'), scan($table, 1),
	  "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'brief';",
	  remove($table, 'BETWEEN 216 AND 280 AND k::integer % 4 > 0'), scan($table, 2),
	  "ROLLBACK PREPARED 'brief';", scan($table, 1),
	  "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'brief';",
	  remove($table, 'BETWEEN 1150 AND 1190'), scan($table, 2),
	  "ROLLBACK PREPARED 'brief';",
	  'SET killidx.reclaim = off;', scan($table, 2), 'RESET killidx.reclaim;';
}

# Beside an old transaction: retired entries, and summaries set and cleared.
sub retire
{
	my ($table) = @_;

	return join '', 'SET killidx.reclaim = off;',
	  remove($table, 'BETWEEN 300 AND 1100'),
	  "DELETE FROM $table WHERE k::integer = 2000 AND (ctid::text::point)[1]::integer % 2 = 0;",
	  scan($table, 3), add($table, '400', 1, 1), 'RESET killidx.reclaim;';
}

sub write_in_format
{
	my ($format, $step) = @_;

	set_setting($primary, 'killidx.wal_format', $format);
	sql($primary,
		"SET wal_consistency_checking = 'generic, killidx';" . join '',
		map { $step->($_) } grep { /_$format\z/ } @tables);
	return;
}

sub items_of
{
	my ($index) = @_;
	return qq{
		generate_series(1, pg_relation_size('$index') / 8192 - 1) block,
		killidx_page_items('$index', block) i};
}

# Everything that the inspection functions show of each index.
sub contents
{
	my ($db) = @_;
	my %contents;

	for my $index (map { "${_}_i" } @tables)
	{
		$contents{$index} = sql(
			$db, qq{
			SELECT levels, internal_pages, leaf_pages, free_pages, entries,
			       dead_entries, retired_entries FROM killidx_stats('$index');
			SELECT md5(string_agg((block, i)::text, ',')) FROM } . items_of($index));
	}
	return \%contents;
}

# The scans leave the indexes as they are.
sub all_are_sound
{
	my ($node, $name) = @_;
	my $db = session($node);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	sql($db, join '', map { "SET killidx.$_ = off;" } qw(kill_tuples retire reclaim));
	for my $table (@tables)
	{
		my $first = sprintf $KEY_OF{ $table =~ s/_.*//r }, 0;

		verifies($db, "${table}_i", "$name: $table verifies");
		index_agrees($db, "SELECT k FROM $table WHERE k >= $first ORDER BY k",
			"$name: $table gives its rows");
	}
	return;
}

sql($primary, 'CREATE EXTENSION pg_walinspect');
sql($primary, create_table($_))
  for map { ("wide_$_", "narrow_$_") } qw(stored generic compact);

# These two reach the disk before the backup, and so need no replay.  One of
# them is written by a build.
sql($primary, churn('wide_stored') . churn('narrow_stored') . 'REINDEX TABLE narrow_stored');
my $standby = start_standby($primary, 'standby', conf => library_setting());
my $start = sql($primary, 'SELECT pg_current_wal_insert_lsn()');

write_in_format($_, \&churn) for qw(generic compact);
sql($primary, "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'old'");
sql($primary, retire('wide_stored') . retire('narrow_stored'));
write_in_format($_, \&retire) for qw(generic compact);
catch_up($primary, $standby);

for my $index (map { "${_}_i" } grep { /^wide/ } @tables)
{
	is( sql(
			$primary, q{
			SELECT string_agg(DISTINCT mark, ' '), bool_or(summarised AND level = 1),
			       bool_or(summarised AND level = 2), bool_or(bytes > 500)
			FROM } . items_of($index)),
		'dead live retired|t|t|t',
		"$index has every mark, summaries on two levels, and posting lists");
	is(stat_of($primary, $index, 'free_pages > 0'), 't', "$index has free pages");
}

my $records = "pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())";
is( sql(
		$primary, qq{
		SELECT string_agg(DISTINCT record_type, ' ') FROM $records
		WHERE resource_manager IN ('killidx', 'Generic', 'Btree')}),
	'COLLAPSE_ROOT DEDUPLICATE Generic INSERT MERGE REUSE_PAGE SPLIT SPLIT_ROOT SUMMARY TIDY VACUUM',
	'1.0 wrote every type of record');
is( sql(
		$primary, qq{
		SELECT string_agg(DISTINCT lpad(edit[1], 2, '0') || ':' || edit[2], ' ')
		FROM $records, regexp_matches(description, 'kind (\\d+), flags 0x(\\w+)', 'g') edit
		WHERE resource_manager = 'killidx'}),
	'01:0 02:0 02:1 03:0 03:1 03:2 03:4 03:5 03:8 04:0 05:0 06:0 07:0 08:0 09:0 10:0 10:1 11:0 11:1',
	'1.0 wrote every kind of edit, with its flags');

my $contents = contents(session($primary));
is_deeply(contents(session($standby)), $contents, 'the standby shows what 1.0 does');
all_are_sound($standby, 'standby');

$primary->stop('immediate');
$primary->append_conf('postgresql.conf', library_setting());
$primary->start;
like(slurp_file($primary->logfile), qr/redo done/, 'the primary replayed the WAL of 1.0');
is_deeply(contents(session($primary)), $contents, 'it shows what 1.0 did');
all_are_sound($primary, 'recovered');

# A scan still passes over what 1.0 summarised, which is over 40 leaves.
cmp_ok(
	buffers($primary, 'index',
		"SELECT v FROM wide_stored WHERE k > lpad('401', 400, '0') ORDER BY k LIMIT 1"),
	'<', 20, 'summaries are obeyed');

# The current code goes on writing to those indexes, each in the other format of
# WAL, at first among the marks and summaries.
sub write_more
{
	my ($table) = @_;
	return add($table, 'n * 7', 1, 300) . remove($table, '% 5 = 0') . scan($table, 2);
}

for my $turn ([ compact => 'generic' ], [ generic => 'compact' ])
{
	my ($format, $other) = @$turn;

	set_setting($primary, 'killidx.wal_format', $format);
	sql($primary, join '', "SET wal_consistency_checking = 'all';",
		map { write_more($_) } grep { /_($other|stored)\z/ } @tables);
}
all_are_sound($primary, 'written to');

set_setting($primary, 'killidx.wal_format', 'compact');
sql($primary, "ROLLBACK PREPARED 'old'");
sql($primary, join '', map { "SELECT killidx_clean('$_');" . churn($_) } @tables);
all_are_sound($primary, 'churned');
catch_up($primary, $standby);
is_deeply(contents(session($standby)), contents(session($primary)), 'the standby kept up');
$standby->stop;

serves_old_programs('app', 'before the update');
$primary->safe_psql('app', 'ALTER EXTENSION killidx UPDATE');
serves_old_programs('app', 'after the update');

# The manual's last step.
my $formats = 'SELECT DISTINCT killidx_format(index) FROM killidx_activity';
sql($primary, 'ALTER EXTENSION killidx UPDATE');
is(sql($primary, $formats), 1, 'no index was converted in place');
sql($primary, example('operations', 'From killidx 1.0'));
is(sql($primary, $formats), 2, 'REINDEX gives the new format');
all_are_sound($primary, 'rebuilt');

sql($primary, 'CREATE DATABASE fresh');
$primary->safe_psql('fresh', 'CREATE EXTENSION killidx');
serves_old_programs('fresh', 'newly created');

done_testing();
