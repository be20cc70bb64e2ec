# What the tests of earlier releases share.
#
# A primary runs the real library of a release, and is upgraded as the manual says.
# First a standby with the current code replays its WAL, and compares each page
# that it makes with the release's.  Then the primary crashes, and recovers with
# the current code.
#
# A release's source is kept in t/release-VERSION/source.tar.gz, so that the
# tests need no git history.  It is made from the release's commit by:
#
#   git archive COMMIT Makefile killidx.control killidx--*.sql include src | gzip -9n
package Killidx::Release;

use strict;
use warnings;

use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Copy qw(copy);
use Killidx::Test;
use Killidx::Wal qw(pages_of);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(release_file build_release start_release run_old_programs
  serves_old_programs store_indexes logged upgrade all_are_sound);

my $TESTS = abs_path(dirname(__FILE__) . '/../..');

#
# Running a release
#

sub release_file
{
	my ($version, $name) = @_;
	return "$TESTS/release-$version/$name";
}

# Returns a folder with the release's source and its library.  The C files that
# lie beside the archive are linked in too.  On a server that is too new for the
# release, this skips the whole test.
sub build_release
{
	my ($version, @variables) = @_;
	my ($major) = (run_command([qw(pg_config --version)]))[0] =~ /(\d+)/;

	plan skip_all => "release $version does not compile for PostgreSQL $major" if $major > 18;

	my $folder = abs_path(PostgreSQL::Test::Utils::tempdir);

	system_or_bail('tar', '-xzf', release_file($version, 'source.tar.gz'), '-C', $folder);
	copy($_, "$folder/src/module") for glob release_file($version, '*.c');

	# "make installcheck" would pass its own variables on.
	delete local @ENV{qw(MAKEFLAGS MAKELEVEL MFLAGS)};
	system_or_bail(qw(make -s -j2 COPT=-O0 with_llvm=no -C), $folder, @variables);
	return $folder;
}

# The line of configuration that chooses the library in a folder, or else the
# installed one.
sub _library_setting
{
	my ($folder) = @_;
	return "dynamic_library_path = '" . ($folder ? "$folder:" : '') . "\$libdir'";
}

# Starts a primary that preloads the library in a folder.  The databases "postgres"
# and "app" have the extension in that version.  Its functions name their library
# without a folder, so that a setting can choose it.
sub start_release
{
	my ($version, $folder) = @_;
	my $node = start_node(
		'primary',
		preload => 1,
		init => { extra => [qw(--data-checksums --no-locale --encoding=UTF8)] },
		conf => q{
		killidx.wal_format = compact
		killidx.cleaner_share = 20
		killidx.cleaner_memory = 4MB
		checkpoint_timeout = 1h
		bgwriter_lru_maxpages = 0
		shared_buffers = 64MB
		wal_keep_size = 1GB});

	sql($node, 'CREATE DATABASE app; CREATE EXTENSION pg_walinspect; CREATE EXTENSION pageinspect');

	$node->safe_psql(
		$_, qq{
		DROP EXTENSION IF EXISTS killidx;
		CREATE EXTENSION killidx VERSION '$version';
		UPDATE pg_proc SET probin = 'killidx' WHERE probin = '\$libdir/killidx'})
	  for qw(postgres app);
	$node->append_conf('postgresql.conf', _library_setting($folder));
	$node->restart;
	like(sql($node, q{SELECT pg_read_file('/proc/self/maps', 0, 1000000)}),
		qr/\Q$folder\E/, "the primary runs the library of $version");
	return $node;
}

#
# Programs
#

my (@interface, @programs, $old_output);

sub _run
{
	my ($node, $database, @paths) = @_;
	return join "\n", map { $node->safe_psql($database, slurp_file($_)) } @paths;
}

# Notes the running release's interface, and what the programs of these releases
# print on it.  Returns the latter.
sub run_old_programs
{
	my ($node, @versions) = @_;

	@programs = map { release_file($_, 'program.sql') } @versions;
	@interface = split /\n/, _run($node, 'app', "$TESTS/lib/interface.sql");
	$old_output = _run($node, 'app', @programs);
	note $old_output;
	return $old_output;
}

sub _serves_in
{
	my ($node, $database, $name) = @_;
	my %offered = map { $_ => 1 } split /\n/, _run($node, $database, "$TESTS/lib/interface.sql");

	is_deeply([ grep { !$offered{$_} } @interface ], [], "$name: the interface is whole");
	is_deeply(
		[ split /\n/, _run($node, $database, @programs) ],
		[ split /\n/, $old_output ],
		"$name: the programs print the same");
	return;
}

# Tests that the current library serves them with the old objects, with updated
# ones and with new ones.
sub serves_old_programs
{
	my ($node) = @_;

	_serves_in($node, 'app', 'before the update');
	$node->safe_psql('app', 'ALTER EXTENSION killidx UPDATE');
	_serves_in($node, 'app', 'after the update');
	sql($node, 'CREATE DATABASE fresh');
	$node->safe_psql('fresh', 'CREATE EXTENSION killidx');
	_serves_in($node, 'fresh', 'newly created');
	return;
}

#
# Indexes and WAL
#

# A table is named after its key, its index's format and its format of WAL, as in
# "wide_2_builtin", and its index has "_i" added.  A page holds about 19 wide keys,
# so that a few hundred rows make three levels.
my %KEY_OF = (wide => q{lpad((%s)::text, 400, '0') COLLATE "C"}, narrow => '(%s)::bigint');
my $ROW = '(ctid::text::point)[1]::integer';
my (@tables, $standby, $start_lsn);

sub _key
{
	my ($table, $number) = @_;
	return sprintf $KEY_OF{ $table =~ s/_.*//r }, $number;
}

sub _indexes
{
	return map { "${_}_i" } @tables;
}

sub _add
{
	my ($table, $number, $from, $to) = @_;
	my $key = _key($table, $number);

	return "INSERT INTO $table SELECT $key FROM generate_series($from, $to) n;";
}

sub _remove
{
	my ($table, $condition) = @_;
	return using('seq') . "DELETE FROM $table WHERE k::integer $condition;";
}

sub _scan
{
	my ($table, $times) = @_;
	return using('index') . "SELECT count(v) FROM (TABLE $table ORDER BY k) t;" x $times;
}

# Grows a tree, collapses it and grows it again.  Leaves posting lists, one of
# them with rows added in its middle, dead entries and free pages.
sub _churn
{
	my ($table) = @_;

	return join '',
	  _add($table, 'n * 389 % 600', 1, 600),
	  _remove($table, '<> 599'), _scan($table, 3), "VACUUM $table;",
	  _add($table, 'n', 1, 1200),
	  _add($table, '2000 + n % 3', 1, 900),
	  _remove($table, '= 2001'), "VACUUM $table;",
	  _add($table, '2000 + n % 3', 1, 300),
	  _remove($table, 'BETWEEN 290 AND 292'), "VACUUM (INDEX_CLEANUP on) $table;",
	  _remove($table, '< 200'), _remove($table, "= 2002 AND $ROW % 4 = 0"), _scan($table, 2),
	  _remove($table, 'BETWEEN 200 AND 215'), _scan($table, 1),
	  "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'brief';",
	  _remove($table, 'BETWEEN 216 AND 280 AND k::integer % 4 > 0'),
	  _remove($table, "= 2002 AND $ROW % 2 = 1"), _scan($table, 2),
	  "ROLLBACK PREPARED 'brief';", _scan($table, 1),
	  "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'brief';",
	  _remove($table, 'BETWEEN 1150 AND 1190'), _scan($table, 2),
	  "ROLLBACK PREPARED 'brief';",
	  'SET killidx.reclaim = off;', _scan($table, 2), 'RESET killidx.reclaim;';
}

# Beside an old transaction: retired entries, and summaries set and cleared.
sub _retire
{
	my ($table) = @_;

	return join '', 'SET killidx.reclaim = off;',
	  _remove($table, 'BETWEEN 300 AND 1100'),
	  _remove($table, "= 2000 AND $ROW % 2 = 0"),
	  _scan($table, 3), _add($table, '400', 1, 1), 'RESET killidx.reclaim;';
}

# Release 1.0 has only the one format.
sub _in_own_format
{
	my ($table, $statements) = @_;
	my $format = (split /_/, $table)[1];

	return qq{
		SELECT set_config(name, '$format', false) FROM pg_settings WHERE name ~ 'test_format';
		$statements};
}

sub _create
{
	my ($table) = @_;

	return _in_own_format(
		$table, qq{
		CREATE TABLE $table WITH (vacuum_truncate = off)
		AS SELECT @{[ _key($table, 0) ]} AS k, 0 AS v LIMIT 0;
		ALTER TABLE $table ALTER k SET STORAGE PLAIN;
		CREATE INDEX ${table}_i ON $table USING killidx (k);});
}

# Runs a step on the tables whose names match, with one format of WAL.
sub _write
{
	my ($node, $wal_format, $pattern, $step) = @_;

	set_setting($node, 'killidx.wal_format', $wal_format);
	sql($node,
		"SET wal_consistency_checking = 'killidx';" . join '',
		map { $step->($_) } grep { /$pattern/ } @tables);
	return;
}

sub _items_of
{
	my ($index) = @_;
	return qq{
		generate_series(1, pg_relation_size('$index') / 8192 - 1) block,
		killidx_page_items('$index', block) i};
}

# The bytes of each index, and everything that the inspection functions show of it.
sub _contents
{
	my ($node) = @_;
	my $db = session($node);
	my %contents = (pages => pages_of($db, _indexes()));

	for my $index (_indexes())
	{
		$contents{$index} = sql(
			$db, qq{
			SELECT levels, internal_pages, leaf_pages, free_pages, entries,
			       dead_entries, retired_entries FROM killidx_stats('$index');
			SELECT md5(string_agg((block, i)::text, ',')) FROM } . _items_of($index));
	}
	return \%contents;
}

# Tests every index.  The scans leave them as they are.
sub all_are_sound
{
	my ($node, $name) = @_;
	my $db = session($node);

	sql($db, join '', map { "SET killidx.$_ = off;" } qw(kill_tuples retire reclaim));
	for my $table (@tables)
	{
		verifies($db, "${table}_i", "$name: $table verifies");
		index_agrees($db, "SELECT k FROM $table WHERE k >= @{[ _key($table, 0) ]} ORDER BY k",
			"$name: $table gives its rows");
	}
	return;
}

# Has the release write indexes of these formats with each of these formats of WAL,
# while a standby with the current code follows.  An old transaction stays open.
sub store_indexes
{
	my ($node, $formats, $wal_formats) = @_;

	for my $format (@$formats)
	{
		push @tables, map { ("wide_${format}_$_", "narrow_${format}_$_") } 'stored', @$wal_formats;
	}
	sql($node, join '', map { _create($_) } @tables);

	# These reach the disk before the backup, and so need no replay.  Half of
	# them are written by a build.
	sql($node, join '', map { _churn($_) } grep { /stored/ } @tables);
	sql($node, _in_own_format($_, "REINDEX TABLE $_")) for grep { /narrow.*stored/ } @tables;
	$standby = start_standby($node, 'standby', conf => _library_setting());
	$start_lsn = sql($node, 'SELECT pg_current_wal_insert_lsn()');

	_write($node, $_, qr/_$_\z/, \&_churn) for @$wal_formats;
	sql($node, "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'old'");
	sql($node, join '', map { _retire($_) } grep { /stored/ } @tables);
	_write($node, $_, qr/_$_\z/, \&_retire) for @$wal_formats;
	catch_up($node, $standby);

	for my $index (grep { /^wide/ } _indexes())
	{
		is( sql(
				$node, q{
				SELECT string_agg(DISTINCT mark, ' '), bool_or(summarised AND level = 1),
				       bool_or(summarised AND level = 2), bool_or(bytes > 500)
				FROM } . _items_of($index)),
			'dead live retired|t|t|t',
			"$index has every mark, summaries on two levels, and posting lists");
		is(stat_of($node, $index, 'free_pages > 0'), 't', "$index has free pages");
	}
	return;
}

# The distinct values of an expression over the records that store_indexes caused
# for the indexes whose names match.  "edit" is a compact edit's kind and flags.
sub logged
{
	my ($node, $pattern, $expression) = @_;
	my $files = join '|',
	  map { sql($node, "SELECT pg_relation_filenode('$_')") } grep { /$pattern/ } _indexes();

	return sql(
		$node, qq{
		SELECT string_agg(DISTINCT ($expression) COLLATE "C", ' ')
		FROM pg_get_wal_records_info('$start_lsn', pg_current_wal_flush_lsn())
		LEFT JOIN regexp_matches(description, 'kind (\\d+), flags 0x(\\w+)', 'g') edit ON true
		WHERE resource_manager IN ('killidx', 'Generic', 'Btree')
		  AND concat(block_ref, description) ~ '/($files)[ ,;]'});
}

sub _write_more
{
	my ($table) = @_;
	return _add($table, 'n * 7', 1, 300) . _remove($table, '% 5 = 0') . _scan($table, 2);
}

# Tests that the current code has all that the release stored, and can go on with it.
sub upgrade
{
	my ($node) = @_;
	my $contents = _contents($node);

	is_deeply(_contents($standby), $contents, 'the standby shows what the release does');
	all_are_sound($standby, 'standby');

	$node->stop('immediate');
	$node->append_conf('postgresql.conf', _library_setting());
	$node->start;
	like(slurp_file($node->logfile), qr/redo done/, "the primary replayed the release's WAL");
	is_deeply(_contents($node), $contents, 'it shows what the release did');
	all_are_sound($node, 'recovered');

	# A scan still passes over what the release summarised, which is over 40 leaves.
	for my $table (grep { /wide.*stored/ } @tables)
	{
		my $query = "SELECT v FROM $table WHERE k > @{[ _key($table, 401) ]} ORDER BY k LIMIT 1";

		cmp_ok(buffers($node, 'index', $query), '<', 20, "$table: summaries are obeyed");
	}

	# Each index is written to in another format of WAL, at first among the marks
	# and summaries.
	_write($node, 'generic', qr/builtin|stored/, \&_write_more);
	_write($node, 'builtin', qr/compact|stored/, \&_write_more);
	_write($node, 'compact', qr/generic|stored/, \&_write_more);
	all_are_sound($node, 'written to');

	sql($node, "ROLLBACK PREPARED 'old'");
	for my $turn ([ builtin => qr/compact|stored/ ], [ compact => qr/builtin|generic/ ])
	{
		_write($node, @$turn, sub { "SELECT killidx_clean('$_[0]');" . _churn($_[0]) });
	}
	all_are_sound($node, 'churned');
	catch_up($node, $standby);
	is_deeply(_contents($standby), _contents($node), 'the standby kept up');
	$standby->stop;
	return;
}

1;
