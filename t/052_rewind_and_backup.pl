# pg_rewind and incremental backups learn from the WAL which blocks have changed.
# Both must find ours, in both formats of index, with no library preloaded.
use strict;
use warnings;

use File::Copy qw(copy);
use Killidx::Test;
use Killidx::Wal;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $first = start_wal_node('first', conf => 'wal_keep_size = 1GB');

# Runs a function with a session that sees the tables of each format in turn.
sub for_each_format
{
	my ($node, $function) = @_;
	my $db = session($node);

	for my $format (1, 2)
	{
		sql($db, "SET search_path = format_$format, public");
		$function->($db, $format);
	}
	return;
}

sub has_pages_of
{
	my ($copy, $original, $name) = @_;
	my %pages;

	for_each_format($original, sub { $pages{ $_[1] } = pages_of($_[0], index_names()) });
	for_each_format(
		$copy,
		sub {
			my ($db, $format) = @_;
			has_pages($db, $pages{$format}, "$name, format $format: same pages");
			all_verify($db, "$name, format $format");
		});
	return;
}

# Each of these goes to a leaf that nothing else changes.
sub insert_here_and_there
{
	my ($db) = @_;
	return sql($db, 'INSERT INTO numbers SELECT -n, n FROM generate_series(2000, 9000, 3000) n');
}

sql($first, 'CREATE SCHEMA format_1; CREATE SCHEMA format_2');
for_each_format($first, sub { create_tables(@_, 10_000) });

SKIP:
{
	skip 'incremental backups came with PostgreSQL 17', 1 if $first->pg_version < 17;
	my $folder = $first->backup_dir;

	set_setting($first, 'summarize_wal', 'on');
	wait_until($first, 'SELECT summarizer_pid IS NOT NULL FROM pg_get_wal_summarizer_state()');
	$first->backup('full');
	for_each_format($first, sub { change_tables(@_); insert_here_and_there(@_) });
	$first->backup('changes',
		backup_options => [ '--incremental' => "$folder/full/backup_manifest" ]);

	my $path = sql($first, "SELECT pg_relation_filepath('format_2.numbers_k')");
	ok(-e "$folder/changes/" . $path =~ s{(\d+)$}{INCREMENTAL.$1}r,
		'the backup holds only some of the index');
	command_ok(
		[
			'pg_combinebackup', '--no-sync', "$folder/full", "$folder/changes",
			'--output' => "$folder/combined"
		],
		'pg_combinebackup');

	my $restored = PostgreSQL::Test::Cluster->new('restored');
	$restored->init_from_backup($first, 'combined');
	$restored->start;
	has_pages_of($restored, $first, 'restored');
	$restored->stop;
}

# The old primary goes on after the promotion, and must lose what it did.
my $second = start_standby($first, 'second');
sql($first, 'CHECKPOINT');
catch_up($first, $second);
$second->promote;
for_each_format($first, sub { change_tables(@_); insert_here_and_there(@_) });
for_each_format($second,
	sub { sql($_[0], 'INSERT INTO numbers SELECT generate_series(1, 1000)') });
sql($second, 'CHECKPOINT');
$first->stop;

my $conf = $first->data_dir . '/postgresql.conf';
my $saved = $first->basedir . '/postgresql.conf';
copy($conf, $saved) or die "cannot save $conf: $!";
command_ok(
	[
		'pg_rewind', '--no-sync',
		'--source-server' => $second->connstr('postgres'),
		'--target-pgdata' => $first->data_dir
	],
	'pg_rewind');
copy($saved, $conf) or die "cannot restore $conf: $!";
$first->enable_streaming($second);
$first->start;
catch_up($second, $first);
has_pages_of($first, $second, 'rewound');

done_testing();
