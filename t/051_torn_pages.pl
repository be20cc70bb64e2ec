# A crash tears every index page that has changed since the last checkpoint, and
# recovery mends them all, with checksums on.
use strict;
use warnings;

use Killidx::Test;
use Killidx::Wal;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_wal_node('main', preload => 1);

# Returns the path and the block of each page that has changed since an LSN.
sub changed_pages
{
	my ($db, $lsn) = @_;

	return map { [ split /\|/ ] } split /\n/, sql(
		$db, qq{
		SELECT pg_relation_filepath(name), block
		FROM unnest('{@{[ join ',', index_names() ]}}'::text[]) name,
			generate_series(0, pg_relation_size(name) / 8192 - 1) block
		WHERE (page_header(get_raw_page(name, block))).lsn > '$lsn'});
}

# Overwrites one half of a page, as a write that was cut short might.
sub tear
{
	my ($path, $block) = @_;

	open my $file, '+<:raw', $node->data_dir . "/$path" or die "$path: $!";
	seek $file, 8192 * $block + 4096 * ($block % 2), 0 or die "$path: $!";
	print {$file} "\xA5" x 4096;
	close $file or die "$path: $!";
	return;
}

sub crash_after
{
	my ($name, $change) = @_;
	my $db = session($node);
	my $lsn = sql($db, 'CHECKPOINT; SELECT pg_current_wal_insert_lsn()');

	$change->($db);
	catch_up($db);
	my $pages = pages_of($db, index_names());
	my @changed = changed_pages($db, $lsn);

	$node->stop('immediate');
	tear(@{$_}) for @changed;
	$node->start;
	cmp_ok(scalar @changed, '>', 2, "$name: pages were torn");
	has_pages($node, $pages, "$name: recovery gives the same pages");
	return;
}

for my $wal_format (qw(builtin compact))
{
	set_setting($node, 'killidx.wal_format', $wal_format);
	for my $format (1, 2)
	{
		my $name = "format $format, $wal_format";

		create_tables(session($node), $format);
		crash_after("$name, all changes", \&change_tables);

		# Here a plain insert is the first record for each page.
		crash_after("$name, inserts",
			sub { sql($_[0], 'INSERT INTO numbers VALUES (-400), (300), (1600), (3100)') });
		all_verify(session($node), $name);
	}
}

$node->stop;
command_ok([ 'pg_checksums', '--check', $node->data_dir ], 'every checksum is right');

done_testing();
