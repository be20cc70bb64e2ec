# The server's test node, taught to let "make installcheck" run what it can.  An
# installed killidx has no stop points or test settings, and its server may lack
# a contrib module.  A test then runs up to the first statement that needs one,
# and skips the rest.  "make test" provides them all, and never skips for this.
package Killidx::Node;

use strict;
use warnings;

use parent 'PostgreSQL::Test::Cluster';

use Test::More;

sub _has_stop_points
{
	my ($self) = @_;
	return $self->safe_psql(
		'postgres', q{
		LOAD 'killidx';
		SELECT count(*) FROM pg_settings WHERE name LIKE 'killidx.stop%'});
}

sub _has_extension
{
	my ($self, $name) = @_;
	return $self->safe_psql('postgres',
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
	my ($self, $sql) = @_;

	return if $ENV{KILLIDX_PERL};
	_skip_rest('this build has no stop points or test settings; use "make test"')
	  if $sql =~ /\bkillidx\.(?:stop|test)_/ && !$self->_has_stop_points;
	for my $name ($sql =~ /\bCREATE EXTENSION (?:IF NOT EXISTS )?(\w+)/g)
	{
		_skip_rest("this server lacks the extension $name")
		  if $name ne 'killidx' && !$self->_has_extension($name);
	}
	return;
}

sub psql
{
	my ($self, $database, $sql, @options) = @_;

	$self->skip_rest_unless_runnable($sql);
	return $self->SUPER::psql($database, $sql, @options);
}

1;
