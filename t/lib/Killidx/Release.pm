# Lets a server run the library of an earlier release of killidx.
#
# A release's source is kept in t/release-VERSION/source.tar.gz, so that the
# tests need no git history.  That of 1.0 was made by:
#
#   git archive a648eb3 Makefile killidx.control killidx--1.0.sql include src | gzip -9n
package Killidx::Release;

use strict;
use warnings;

use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;

our @EXPORT = qw(release_file build_release create_release_objects library_setting);

my $TESTS = abs_path(dirname(__FILE__) . '/../..');

sub release_file
{
	my ($version, $name) = @_;
	return "$TESTS/release-$version/$name";
}

# Returns a folder with the release's source and its library.
sub build_release
{
	my ($version) = @_;
	my $folder = abs_path(PostgreSQL::Test::Utils::tempdir);

	system_or_bail('tar', '-xzf', release_file($version, 'source.tar.gz'), '-C', $folder);

	# "make installcheck" would pass its own variables on.
	delete local @ENV{qw(MAKEFLAGS MAKELEVEL MFLAGS)};
	system_or_bail(qw(make -s -j2 COPT=-O0 with_llvm=no -C), $folder);
	return $folder;
}

# Gives a database the extension in that version.  Its functions then name their
# library without a folder, so that library_setting can choose it.  The node must
# still be running the installed library.
sub create_release_objects
{
	my ($node, $database, $version) = @_;

	$node->safe_psql(
		$database, qq{
		DROP EXTENSION IF EXISTS killidx;
		CREATE EXTENSION killidx VERSION '$version';
		UPDATE pg_proc SET probin = 'killidx' WHERE probin = '\$libdir/killidx'});
	return;
}

# The line of configuration that chooses the library in a folder, or else the
# installed one.
sub library_setting
{
	my ($folder) = @_;
	return "dynamic_library_path = '" . ($folder ? "$folder:" : '') . "\$libdir'";
}

1;
