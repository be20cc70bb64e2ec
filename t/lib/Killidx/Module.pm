# Builds the small extensions in t/modules.
package Killidx::Module;

use strict;
use warnings;

use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(build_module);

# Compiles a module for the node's server, and returns the path to load it by.
sub build_module
{
	my ($node, $name) = @_;
	my $folder = abs_path(PostgreSQL::Test::Utils::tempdir);
	my $pgxs = $node->config_data('--pgxs');
	my $headers = abs_path(dirname(__FILE__) . '/../../../include');

	# "make installcheck" would pass its own variables on.
	delete local @ENV{qw(MAKEFLAGS MAKELEVEL MFLAGS)};
	copy(dirname(__FILE__) . "/../../modules/$name.c", $folder) or die "cannot copy $name.c: $!\n";
	system_or_bail('make', '-s', "MODULES=$name", 'with_llvm=no', "PG_CPPFLAGS=-I$headers",
		"PGXS=$pgxs", '-f', $pgxs, '-C', $folder);
	return "$folder/$name";
}

1;
