# Extensions that call the index themselves get from killidx what they get from btree.
use strict;
use warnings;

use Killidx::Module qw(build_module);
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $module = build_module($node, 'call_index');
my $db = session($node);

sql(
	$db, qq{
	CREATE FUNCTION count_entries(regclass, text, integer) RETURNS integer AS '$module' LANGUAGE C;
	CREATE FUNCTION keep_snapshot(boolean) RETURNS void AS '$module' LANGUAGE C;
	CREATE TABLE t AS SELECT generate_series(1, 1000) AS k;
	CREATE INDEX btree ON t (k);
	CREATE INDEX killidx ON t USING killidx (k)});

sub both_count
{
	my ($way, $expected) = @_;

	return is(sql($db, "SELECT count_entries('btree', '$way', 500), count_entries('killidx', '$way', 500)"),
		"$expected|$expected", $way);
}

both_count($_, 500) for 'late key', 'restore unsaved';

# Only some versions of btree allow these.
is(sql($db, "SELECT count_entries('killidx', '$_', 500)"), 500, $_) for 'no rescan', 'no table';

sql($db, 'BEGIN; DELETE FROM t WHERE k + 0 <= 200');
answer($db, 'index', 'SELECT count(*) FROM t WHERE k > 0') for 1 .. 3;
cmp_ok(sql($db, "SELECT count_entries('killidx', 'plain', 500)"), '<', 400, 'own deletions are skipped');
is(sql($db, "SELECT count_entries('killidx', 'killed too', 500)"), 500, 'unless the caller wants all');
sql($db, 'ROLLBACK');

sql($db, 'BEGIN; SELECT keep_snapshot(true)');
sql($node, 'DELETE FROM t WHERE k + 0 <= 200; SELECT killidx_clean(\'t\')');
is(sql($db, "SELECT count_entries('killidx', 'plain', 500)"), 300, 'a new snapshot skips retired entries');
both_count($_, 500) for 'other snapshot', 'killed too';
sql($db, 'SELECT keep_snapshot(false); COMMIT');

done_testing();
