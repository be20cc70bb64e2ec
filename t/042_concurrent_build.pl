# The last phase of a concurrent build adds the rows that its snapshot sees and
# the index lacks.  An entry that was marked since that snapshot is not lacking.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('node');
my $builder = session($node);

sql(
	$node, q{
	CREATE TABLE t (id int, version int);
	INSERT INTO t SELECT n, 0 FROM generate_series(1, 500) n;
	CREATE INDEX prevents_hot_updates ON t (version)});
sql($builder, 'SET client_min_messages = error');

for my $command ('CREATE UNIQUE INDEX CONCURRENTLY t_id ON t USING killidx (id)',
	'REINDEX INDEX CONCURRENTLY t_id')
{
	# The builder has its snapshot, and is about to list the index's entries.
	pause_at($builder, 'vacuum-before-block', 0, $command);
	my $new = sql($node, q{SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid});

	# No scan uses an invalid index, but its unique checks retire entries.
	sql($node, 'UPDATE t SET version = version + 1;' x 8);
	cmp_ok(sql($node, <<~"SQL"), '>=', 500, 'entries were retired during the build');
		BEGIN;
		UPDATE pg_index SET indisvalid = true WHERE indexrelid = '$new'::regclass;
		SELECT retired_entries FROM killidx_stats('$new');
		ROLLBACK
		SQL

	is(eval { resume($builder); '' } // $@, '', $command);
	verifies($node, 't_id', 'the index is sound');
	index_agrees($node, 'SELECT id FROM t WHERE id > 0 ORDER BY id', 'and has each row once');
}

done_testing();
