# Draws schemas and queries, and compares killidx with btree under the server's
# own planner settings.  Calm, the plans are the same.  Churned, the rows are, and
# the buffers keep to the bound in docs/costs.md.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use Killidx::Test;
use Test::More;

my $first_seed = $ENV{KILLIDX_SEED} // 1;
my $seeds = $ENV{KILLIDX_SEEDS} // 8;
my @METHODS = qw(btree killidx);

my $node = start_node('primary', conf => 'jit = on');
my %db = map { $_ => session($node) } @METHODS;
my $old = session($node);

sub pick { my @choices = @_; return $choices[ rand @choices ]; }

# Runs statements in each method's schema, and returns both outputs.
sub on_both
{
	my ($statements) = @_;
	return map { sql($db{$_}, $statements =~ s/METHOD/$_/gr) } @METHODS;
}

# ANALYZE reads every row, so both sides get the same statistics.  No key repeats,
# so both indexes have about the same size.
sub make_table
{
	my ($name) = @_;
	my $rows = pick(5, 40, 600, 6000, 20_000);
	my $partitions = pick(0, 0, 4);
	my $width = pick(1, 40, 300);
	my $second = pick('(k)', '(k DESC)', '(k) INCLUDE (g)', '(k) WHERE g < 3', '(k, g)');

	on_both(join ";\n",
		"CREATE TABLE $name (id int, k int, g int, pad text)" . ($partitions ? ' PARTITION BY HASH (id)' : ''),
		(map { "CREATE TABLE ${name}_$_ PARTITION OF $name FOR VALUES WITH (MODULUS 4, REMAINDER $_)" }
		  0 .. $partitions - 1),
		"INSERT INTO $name SELECT n, n * 7919 % 20011, n % 10, repeat('x', $width) FROM generate_series(1, $rows) n",
		"CREATE INDEX ON $name USING METHOD (id)",
		"CREATE INDEX ON $name USING METHOD $second",
		"VACUUM ANALYZE $name");
	return $rows;
}

# A query with one parameter, whose rows are determined.
sub draw_query
{
	my ($t, $u) = @{ pick([qw(t u)], [qw(u t)]) };
	my $column = pick(qw(id k));
	my $limit = pick(1, 10, 200);
	my $where = pick("$column = \$1", "$column > \$1", "$column BETWEEN \$1 AND \$1 + 30",
		"$column IN (\$1, 3, 4)", "$column < \$1 AND g < 3");

	return pick(
		"SELECT * FROM $t WHERE $where ORDER BY $column LIMIT $limit",
		"SELECT * FROM $t WHERE $where ORDER BY $column DESC LIMIT $limit FOR UPDATE SKIP LOCKED",
		"SELECT count(*), max(pad) FROM $t WHERE $where",
		"SELECT min($column), \$1 FROM $t",
		"SELECT sum(g), \$1 FROM $t",
		"SELECT count(b.pad) FROM (SELECT * FROM $t WHERE $where) a JOIN $u b ON b.$column = a.id",
		"SELECT count(*) FROM $t a WHERE $where AND NOT EXISTS (SELECT FROM $u WHERE id = a.k)",
		"SELECT id, (SELECT g FROM $u WHERE id = a.id) FROM $t a WHERE $where ORDER BY $column LIMIT $limit");
}

sub buffers_of
{
	my $plan = decode_json(shift)->[0]{Plan};
	return $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'};
}

for my $seed ($first_seed .. $first_seed + $seeds - 1)
{
	srand $seed;
	on_both('DEALLOCATE ALL; DROP SCHEMA IF EXISTS METHOD CASCADE; CREATE SCHEMA METHOD; SET search_path = METHOD');
	my %rows = map { $_ => make_table($_) } qw(t u);
	my @queries = map { draw_query() } 1 .. 15;
	my @calls = map { "EXECUTE q$_ (" . int(rand $rows{ pick(qw(t u)) }) . ')' } 0 .. $#queries;
	my (@calm, @churned);

	# The seventh run shows whether the server has settled on a generic plan.
	for my $i (0 .. $#queries)
	{
		my $explain = "EXPLAIN (COSTS off) $calls[$i];";
		my @plans = on_both("PREPARE q$i (int) AS $queries[$i];" . $explain x 7);

		push @calm, join "\n", $queries[$i], on_both("EXPLAIN $calls[$i]") if $plans[0] ne $plans[1];
	}
	is(scalar @calm, 0, "seed $seed: calm tables get btree's plans") or diag $calm[0];

	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	for my $table (qw(t u))
	{
		my $head = int($rows{$table} * pick(0.5, 0.9, 0.999));

		on_both(pick("DELETE FROM $table WHERE id <= $head", "DELETE FROM $table WHERE id % 20 > 0",
				"UPDATE $table SET k = k + 20011 WHERE id <= $head") . "; ANALYZE $table");
	}
	my $ends = rand() < 0.3;
	sql($old, 'COMMIT') if $ends;

	# A dead entry costs once, so the third run is the one that is measured.
	for my $i (0 .. $#queries)
	{
		my @answers = on_both("$calls[$i]; $calls[$i]");
		my ($btree, $killidx) =
		  map { buffers_of($_) } on_both("EXPLAIN (ANALYZE, BUFFERS, TIMING off, FORMAT json) $calls[$i]");

		push @churned, "other rows: $queries[$i]" if $answers[0] ne $answers[1];
		push @churned, join "\n", "$killidx buffers against $btree: $queries[$i]", on_both("EXPLAIN $calls[$i]")
		  if $killidx > 3 * $btree + 50;
	}
	is(scalar @churned, 0, "seed $seed: churned tables keep to the bound") or diag $churned[0];
	sql($old, 'COMMIT') if !$ends;
}

done_testing();
