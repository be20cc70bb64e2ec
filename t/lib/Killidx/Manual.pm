# Reads examples from the manual, so that tests run what people will copy.
package Killidx::Manual;

use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;

our @EXPORT = qw(example);

my $DOCS = abs_path(dirname(__FILE__) . '/../../../docs');

# Returns the first block of SQL under a heading of a page.
sub example
{
	my ($page, $heading) = @_;
	my ($section) = slurp_file("$DOCS/$page.md") =~ /^\#+ \Q$heading\E\n(.*?)(?=^\#|\z)/ms;
	my ($sql) = ($section // '') =~ /^```sql\n(.*?)^```/ms
	  or croak "docs/$page.md has no SQL under \"$heading\"";

	return $sql;
}

1;
