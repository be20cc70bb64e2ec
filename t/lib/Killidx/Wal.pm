# What the tests of WAL share: a workload, and ways to look at pages and records.
package Killidx::Wal;

use strict;
use warnings;

use Exporter qw(import);
use Killidx::Test;
use Test::More;

our @EXPORT = qw(start_wal_node create_tables change_tables index_names
  pages_of has_pages all_verify);

# Index pages take the key of these tables, which is made from a number n.  The
# first has entries of one size, and the others posting lists and many sizes.
my %KEY_OF = (
	numbers => [ 'integer', 'n' ],
	lists => [ 'integer', 'n / 40' ],
	words => [ 'text COLLATE "C"', q{rpad(to_char(n / 2, 'FM00000'), 5 + n / 2 % 50, 'x')} ]);

sub index_names { return map { "${_}_k" } sort keys %KEY_OF; }

# Like start_node, with checksums and the extensions that this module needs.
sub start_wal_node
{
	my ($name, %options) = @_;
	my $node = start_node($name, init => { extra => ['--data-checksums'] }, %options);

	sql($node, 'CREATE EXTENSION pageinspect; CREATE EXTENSION pg_walinspect');
	return $node;
}

sub _insert
{
	my ($table, $numbers) = @_;
	return "INSERT INTO $table SELECT $KEY_OF{$table}[1], n FROM ($numbers) s (n);";
}

# Creates the tables in the session's schema, with built indexes of one format.
sub create_tables
{
	my ($session, $format, $rows) = @_;

	sql($session, "SET killidx.test_format = $format");
	for my $table (sort keys %KEY_OF)
	{
		sql($session,
				"DROP TABLE IF EXISTS $table;"
			  . "CREATE TABLE $table (k $KEY_OF{$table}[0], n integer)
				 WITH (vacuum_truncate = off);"
			  . _insert($table, 'SELECT -generate_series(1, ' . ($rows // 500) . ')')
			  . "CREATE INDEX ${table}_k ON $table USING killidx (k)");
	}
	return;
}

# Inserts in three orders, removes entries by scans and by VACUUM, inserts into
# the space that this frees, and ends with a few plain inserts.
sub change_tables
{
	my ($session) = @_;

	for my $table (sort keys %KEY_OF)
	{
		my $scan = using('index') . "SELECT count(n) FROM $table WHERE k IS NOT NULL;" x 2;
		my $delete = using('seq') . "DELETE FROM $table WHERE";
		my $shuffled = 'SELECT g * 389 % 1200 FROM generate_series(1, 1200) g';

		sql($session,
				_insert($table, 'SELECT generate_series(2000, 3200)')
			  . _insert($table, 'SELECT generate_series(1999, 1500, -1)')
			  . _insert($table, $shuffled)
			  . "$delete n % 3 = 1 AND n < 1000 OR n BETWEEN 2100 AND 2900; $scan"
			  . "$delete n % 7 = 1; VACUUM (INDEX_CLEANUP ON) $table;"
			  . _insert($table, "$shuffled WHERE g % 4 = 0")
			  . _insert($table, 'SELECT generate_series(3201, 3205)'));
	}
	return;
}

# Lists every page of these indexes with its LSN and a digest of all that follows
# the checksum, except the hole.  Checksums are set only as pages are written.
sub pages_of
{
	my ($db, @indexes) = @_;

	return [
		split /\n/,
		sql($db, qq{
			SELECT name, block, lsn - '0/0',
				md5(substr(page, 11, greatest(lower - 10, 0)) || substr(page, upper + 1))
			FROM unnest('{@{[ join ',', @indexes ]}}'::text[]) name,
				generate_series(0, pg_relation_size(name) / 8192 - 1) block,
				get_raw_page(name, block) page, page_header(page)
			ORDER BY 1, 2}) ];
}

# One test: the tables' indexes have exactly these pages.
sub has_pages
{
	my ($db, $pages, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(pages_of($db, index_names()), $pages, $name);
}

# A test for each of the tables' indexes.
sub all_verify
{
	my ($db, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	verifies($db, $_, "$name: $_ verifies") for index_names();
	return;
}

1;
