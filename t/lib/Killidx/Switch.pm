# What the tests of switching share.
package Killidx::Switch;

use strict;
use warnings;

use Exporter qw(import);
use Killidx::Test;

our @EXPORT = qw(switch_commands methods_of wait_for_lock);

# The commands that switch an index.  Further arguments are passed on as SQL.
sub switch_commands
{
	my ($db, $index, $method, @more) = @_;
	my $arguments = join ', ', "'$index'", "'$method'", @more;

	return split /\n/, sql($db, "SELECT unnest(killidx_switch_commands($arguments))");
}

# The methods of a table's indexes, as "name:method", in order of name.
sub methods_of
{
	my ($db, $table) = @_;

	return sql(
		$db, qq{
		SELECT string_agg(relname || ':' || amname, ' ' ORDER BY relname)
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
		WHERE indrelid = '$table'::regclass});
}

# Waits until one session holds up another.
sub wait_for_lock
{
	my ($holder, $waiter) = @_;

	wait_until($holder,
		'SELECT pg_backend_pid() = ANY (pg_blocking_pids(' . $waiter->pid . '))');
	return;
}

1;
