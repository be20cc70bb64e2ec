# Prefetching changes no answer, and reads nothing that the query would not.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('main', conf => 'shared_buffers = 1MB');
sql(
	$node, q{
	CREATE TABLE scattered AS
	SELECT hashint4(n) % 100000 AS k, repeat('x', 200) AS padding
	FROM generate_series(1, 40000) n;
	CREATE INDEX ON scattered USING killidx (k);
	VACUUM ANALYZE scattered});

# The query dawdles now and then, as it would over a slow disk.
my $query = q{
	SELECT k, length(padding) FROM scattered
	WHERE k BETWEEN 0 AND 10000 AND (k % 40 <> 0 OR pg_sleep(0.0002 + k * 0) IS NOT NULL)
	ORDER BY k};

# Does the query come to this stop point?
sub reaches
{
	my ($db, $point) = @_;
	my (undef, $error) = $db->attempt(
		qq{SET killidx.stop_action = error; SET killidx.stop_at = '$point';
		$query; RESET killidx.stop_at});

	return $error =~ /injected failure at "$point"/ ? 1 : 0;
}

my %buffers;
for my $concurrency (0, 16)
{
	my $db = session($node);

	sql($db, "SET effective_io_concurrency = $concurrency");
	index_agrees($db, $query, "effective_io_concurrency = $concurrency", 'index');
	is(reaches($db, 'prefetch'), 1, 'the scan looks ahead');
	is(reaches($db, 'prefetch-advice'), $concurrency ? 1 : 0, 'the setting decides on advice');
	$buffers{$concurrency} = buffers($db, 'index', $query);
}
is($buffers{16}, $buffers{0}, 'advice to the kernel takes no buffers');

done_testing();
