# A page scan leaves alone a node whose function another extension has replaced.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Copy qw(copy);
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my $folder = abs_path(PostgreSQL::Test::Utils::tempdir);
my $pgxs = $node->config_data('--pgxs');

# "make installcheck" would pass its own variables on.
delete @ENV{qw(MAKEFLAGS MAKELEVEL MFLAGS)};
copy(dirname(__FILE__) . '/modules/count_rows.c', $folder) or die "cannot copy the module: $!\n";
system_or_bail(qw(make -s MODULES=count_rows with_llvm=no), "PGXS=$pgxs", '-f', $pgxs, '-C', $folder);

my $db = session($node);
my $query = 'SELECT v FROM t ORDER BY k';
sql(
	$db, using('index') . q{
	CREATE TABLE t AS SELECT generate_series(1, 1000) AS k, 1 AS v;
	CREATE INDEX ON t USING killidx (k);
	SET killidx.stop_action = error; SET killidx.stop_at = 'page-run'});
like(($db->attempt($query))[1], qr/injected failure/, 'the query uses a page scan');

sql($db, "RESET killidx.stop_at; LOAD '$folder/count_rows'");
like(($db->attempt($query))[1], qr/counted 1000 rows/, 'the extension sees every row');

done_testing();
