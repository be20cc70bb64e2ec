# A second installation of the server, which has an earlier release of killidx.
#
# A release's source is kept in t/release-VERSION/source.tar.gz, so that the
# tests need no git history.  That of 1.0 was made by:
#
#   git archive a648eb3 Makefile killidx.control killidx--1.0.sql include src | gzip -9n
package Killidx::Release;

use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use PostgreSQL::Test::Utils;

our @EXPORT = qw(release_file install_release install_current);

my $TESTS = abs_path(dirname(__FILE__) . '/../..');

sub _folder
{
	my ($name) = @_;
	my ($path) = run_command([ 'pg_config', "--$name" ]);

	return $path;
}

sub _extension_files
{
	my ($root) = @_;

	return map { glob qq{"$root$_/killidx*"} } _folder('pkglibdir'),
	  _folder('sharedir') . '/extension', _folder('pkglibdir') . '/bitcode';
}

# The server finds its libraries and scripts relative to the real path of its
# program, and pg_ctl finds the server likewise.  Links will do for the rest.
sub _copy_server
{
	my ($root) = @_;
	my $bindir = _folder('bindir');

	for my $folder (map { _folder($_) } qw(bindir pkglibdir sharedir))
	{
		make_path("$root$folder");
		system_or_bail('cp', '-Rsf', "$folder/.", "$root$folder");
	}
	system_or_bail('cp', '--remove-destination', glob(qq{"$bindir/postgres*"}),
		"$bindir/pg_ctl", "$root$bindir");
	unlink _extension_files($root);
	return;
}

sub release_file
{
	my ($version, $name) = @_;
	return "$TESTS/release-$version/$name";
}

# Builds a release, and returns the install_path for its nodes.
sub install_release
{
	my ($version) = @_;
	my $root = abs_path(PostgreSQL::Test::Utils::tempdir);
	my $source = PostgreSQL::Test::Utils::tempdir;

	_copy_server($root);
	system_or_bail('tar', '-xzf', release_file($version, 'source.tar.gz'), '-C', $source);

	# "make installcheck" would pass its own variables on.
	delete local @ENV{qw(MAKEFLAGS MAKELEVEL MFLAGS)};
	system_or_bail(qw(make -s -j2 install COPT=-O0 with_llvm=no -C),
		$source, "DESTDIR=$root");
	return dirname($root . _folder('bindir'));
}

# Puts the files under test in place of the release's, as a package would.
sub install_current
{
	my ($install_path) = @_;
	my $prefix = dirname(_folder('bindir'));
	my $root = $install_path =~ s/\Q$prefix\E\z//r;

	unlink _extension_files($root);
	for my $file (grep { -f } _extension_files(''))
	{
		symlink $file, "$root$file" or croak "cannot link to $file: $!";
	}
	return;
}

1;
