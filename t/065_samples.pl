# New connections sample different rows, so no deleted row can hide from them all.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main');
sql($node, 'ALTER DATABASE postgres SET killidx.test_fixed_samples = off');
my @tables = map { "t$_" } 0 .. 9;

# Each table loses another fifth of its rows, but never the last, which is always sampled.
for my $i (0 .. $#tables)
{
	sql(
		$node, qq{
		CREATE TABLE t$i AS SELECT generate_series(1, 100) AS k;
		CREATE INDEX t${i}_k ON t$i USING killidx (k);
		DELETE FROM t$i WHERE (k + $i * 10) % 100 < 20 AND k < 100});
}

# The chance that 100 connections all miss is below one in a billion.
for my $table (@tables)
{
	my $unmarked = 'entries - retired_entries - dead_entries';
	my $rows;

	for (1 .. 100)
	{
		$rows = answer($node, 'bitmap', "SELECT count(*) FROM $table WHERE k > (SELECT 0)");
		last if stat_of($node, "${table}_k", $unmarked) == $rows;
	}
	is(stat_of($node, "${table}_k", $unmarked), $rows, "$table is cleaned");
}

done_testing();
