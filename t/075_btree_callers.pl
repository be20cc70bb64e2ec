# An extension that scans or wraps an assisted btree still gets the btree's own work.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Module qw(build_module);
use Killidx::Test;
use Test::More;

my $node = start_node('main');
my $module = build_module($node, 'call_btree');

sql(
	$node, qq{
	CREATE FUNCTION dirty_keys(regclass, integer, or_less boolean) RETURNS text AS '$module' LANGUAGE C;
	CREATE FUNCTION wrap_inserts(regclass) RETURNS void AS '$module' LANGUAGE C});
hold_horizon($node);
create_hot_table($node);

# The killidx gets no entry for key 4.
my $SET_READY = "UPDATE pg_index SET indisready = %s WHERE indexrelid = 'beside'::regclass;";
sql($node, sprintf($SET_READY, 'false') . 'INSERT INTO t VALUES (4, 0);' . sprintf($SET_READY, 'true'));

my $db = watched_session($node);
is(traced($db, upsert(1)), '1|1 found spared', 'the btree is assisted');
is(traced($db, "SELECT dirty_keys('t_key', 3, or_less => false)"), '3 found', 'a hit is handed out once');
is(traced($db, "SELECT dirty_keys('t_key', 4, or_less => false)"), '4', 'the btree finds what the killidx lacks');
is(traced($db, "SELECT dirty_keys('t_key', 3, or_less => true)"), '1,2,3', 'a range is left to the btree');

$db = watched_session($node);
traced($db, "SELECT wrap_inserts('t_key')");
is(traced($db, upsert(1)), '1|2 wrapped insert', "so is all work once it has another's wrapper");

done_testing();
