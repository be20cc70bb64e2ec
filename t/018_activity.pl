# killidx_activity counts without preloading where the server allows it, and keeps
# the counters of the indexes in use when its memory is full.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

my $node = start_node('activity');
my $has_registry = sql($node, 'SHOW server_version_num') >= 170000;

# Each statement that is run on the node has a connection of its own.
sub counts_scans
{
	my ($table, $name) = @_;
	my $old = session($node);
	my $count = "SELECT count(score) FROM $table WHERE id > 0";
	my $skips = activity_of($table,
		'sum(entries_skipped) > 0, sum(subtrees_skipped) > 0, sum(entries_read_for_old_snapshot)');

	sql($node, qq{
		CREATE TABLE $table AS SELECT n AS id, n AS score FROM generate_series(1, 5000) n;
		CREATE INDEX ON $table USING killidx (id)});
	answer($node, 'index', $count);
	is(sql($node, $skips), 'f|f|0', "$name, a scan of live rows counts nothing");

	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
	sql($node, using('seq') . "DELETE FROM $table WHERE id <= 4000; VACUUM $table");
	is(sql($node, activity_of($table, 'entries_retired')), 4000, 'marks are counted');
	answer($node, 'index', $count);
	is(sql($node, $skips), 't|t|0', 'and skips');
	answer($old, 'index', $count);
	is(sql($node, $skips), 't|t|4000', 'and what an old snapshot could not skip');
	$old->quit;
	sql($node, "SELECT killidx_clean('$table')");
	is(sql($node, activity_of($table, 'entries_removed, passes, sweeps, last_pass <= now()')),
		'4000|1|1|t', 'and removals and passes');
	return;
}

if ($has_registry)
{
	counts_scans('loaded', 'without preloading');
}
else
{
	make_table($node, 'loaded', 10);
	is(sql($node, activity_of('loaded', 'count(*), count(passes)')),
		'3|0', 'without preloading, the counters are null');
}

$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'killidx'\nkillidx.cleaner_memory = 32kB");
$node->restart;
counts_scans('preloaded', 'with preloading');

# There is room for some sixty indexes.
sql($node, q{
	SELECT format('CREATE TABLE t%s (id int)', n), format('CREATE INDEX ON t%s USING killidx (id)', n),
		   format('SELECT killidx_clean(''t%s''), killidx_clean(''preloaded'')', n)
	FROM generate_series(1, 150) n \gexec});
is(sql($node, activity_of('preloaded', 'passes')), 151, 'an index in use keeps its counters');
is(sql($node, activity_of('t150', 'passes')), 1, 'a new one gets some');
is(sql($node, activity_of('t1', 'passes')), 0, 'and the least recently used loses them');

done_testing();
