# Reads examples from the manual, so that tests run what people will copy.
package Killidx::Manual;

use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;

our @EXPORT = qw(example table_rows);

my $DOCS = abs_path(dirname(__FILE__) . '/../../../docs');

sub _section
{
	my ($page, $heading) = @_;
	my ($section) = slurp_file("$DOCS/$page.md") =~ /^\#+ \Q$heading\E\n(.*?)(?=^\#|\z)/ms
	  or croak "docs/$page.md has no heading \"$heading\"";

	return $section;
}

# Returns the first block of SQL under a heading of a page.
sub example
{
	my ($page, $heading) = @_;
	my ($sql) = _section($page, $heading) =~ /^```sql\n(.*?)^```/ms
	  or croak "docs/$page.md has no SQL under \"$heading\"";

	return $sql;
}

# Returns the rows of the table under a heading, each as an array of cells.
sub table_rows
{
	my ($page, $heading) = @_;
	my (undef, @rows) = _section($page, $heading) =~ /^\| (.*) \|$/mg;

	return map { [ split / \| / ] } @rows;
}

1;
