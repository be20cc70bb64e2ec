# Lets "make installcheck" run what it can.  An installed killidx has no stop
# points, and its server may lack a contrib module.  A test then runs up to the
# first statement that needs one, and skips the rest.  "make test" provides them
# all, and so never skips for this reason.
package Killidx::Prerequisites;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(skip_rest_unless_runnable);

sub _has_stop_points
{
	my ($node) = @_;
	return $node->safe_psql(
		'postgres', q{
		LOAD 'killidx';
		SELECT count(*) FROM pg_settings WHERE name = 'killidx.stop_at'});
}

sub _has_extension
{
	my ($node, $name) = @_;
	return $node->safe_psql('postgres',
		"SELECT count(*) FROM pg_available_extensions WHERE name = '$name'");
}

sub _skip_rest
{
	my ($reason) = @_;
	my $builder = Test::More->builder;

	plan skip_all => $reason if $builder->current_test == 0;
	diag "skipping the rest: $reason";
	$builder->skip($reason);
	done_testing();
	exit;
}

sub skip_rest_unless_runnable
{
	my ($node, $sql) = @_;

	return if $ENV{KILLIDX_PERL};
	_skip_rest('this build has no stop points; use "make test"')
	  if $sql =~ /\bkillidx\.stop_/ && !_has_stop_points($node);
	for my $name ($sql =~ /\bCREATE EXTENSION (?:IF NOT EXISTS )?(\w+)/g)
	{
		_skip_rest("this server lacks the extension $name")
		  if $name ne 'killidx' && !_has_extension($node, $name);
	}
	return;
}

1;
