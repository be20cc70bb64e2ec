# Damages index pages at random, then inspects, reads and writes the index.
#
# KILLIDX_MUTATIONS says how many times.  Each mutation has a seed of its own,
# counted up from KILLIDX_SEED, so any one can be repeated alone.
use strict;
use warnings;

use List::Util qw(shuffle);
use Test::More;

use Killidx::Damage;
use Killidx::IndexFile;
use Killidx::Mutation;
use Killidx::Session;
use Killidx::Torture ();

my $first_seed = $ENV{KILLIDX_SEED} // 1;
my $mutations = $ENV{KILLIDX_MUTATIONS} // 300;

my $lab = Killidx::Damage->start;

# Every table has columns a, b and n, where n numbers the rows.  The index
# begins with a and b.  "row" makes a row from g.
my @designs = (
	{   name => 'numbers',
		columns => 'a int, b bigint, n int',
		index => 'CREATE UNIQUE INDEX i ON t USING killidx (a, b)',
		row => 'g / 50, g, g',
		rows => 3000,
	},
	{   name => 'lists',
		columns => 'a smallint, b int, n int',
		index => 'CREATE INDEX i ON t USING killidx (a, b DESC)',
		row => 'g / 100, nullif(g % 100 / (1 + g / 100 % 4 * 9), 1), g',
		rows => 4000,
	},
	{   name => 'wide',
		columns => 'a int, b text, n int, c numeric',
		index => 'CREATE INDEX i ON t USING killidx (a, b) INCLUDE (c)',
		row => q{g / 10, CASE WHEN g % 17 > 0 THEN rpad(to_char(g, 'FM000'),
				 CASE WHEN g % 5 = 0 THEN 3000 ELSE 480 END, 'x') END,
				 g, nullif(g % 7, 0) / 3.0},
		rows => 600,
	});

sub rows_between
{
	my ($design, $from, $to) = @_;
	return sprintf 'n + 0 BETWEEN %d AND %d', map { $_ * $design->{rows} } $from, $to;
}

sub insert_rows
{
	my ($design, $condition) = @_;
	return "INSERT INTO t SELECT $design->{row}
			FROM generate_series(1, $design->{rows}) g WHERE $condition";
}

my $index_scans = 'SET enable_indexscan = on; SET enable_bitmapscan = off;';
my $bitmap_scans = 'SET enable_indexscan = off; SET enable_bitmapscan = on;';

# Each scan's settings, its query, and the node that its plan must have.
my %scans = (
	forward => [ $index_scans, 'SELECT n FROM t ORDER BY a', 'Index Scan using' ],
	backward => [ $index_scans, 'SELECT n FROM t ORDER BY a DESC', 'Index Scan Backward' ],
	'index-only' => [ $index_scans, 'SELECT a, b FROM t ORDER BY a', 'Index Only Scan' ],
	bitmap => [ $bitmap_scans, 'SELECT n FROM t WHERE a >= 0', 'Bitmap Index Scan' ],
	skip => [ $index_scans, 'SELECT n FROM t WHERE b IS NULL', 'Index Cond: (b IS NULL)' ],
	array => [
		$index_scans,
		'SELECT n FROM t WHERE a IN (1, 5, 11, 17, 23, 29, 31, 37, 47, 59)',
		'Index Cond: (a = ANY'
	]);

sub scan_sql
{
	my ($name) = @_;
	my ($settings, $query) = @{ $scans{$name} };

	return "$settings SELECT count(*), sum(hashtext(s::text)) FROM ($query) s";
}

# Leaves live, dead and retired entries, summaries and free pages behind.
sub fill
{
	my ($design) = @_;
	my $scan = join ';', (scan_sql('forward')) x 4;
	my $delete = sub { 'DELETE FROM t WHERE ' . rows_between($design, @_) };
	my $old = Killidx::Session->new($lab->node);

	$lab->run(insert_rows($design, 'true') . '; REINDEX INDEX i');
	$lab->run($delete->(0.1, 0.35) . '; VACUUM t; SET killidx.reclaim = off');
	$lab->run($delete->(0.4, 0.5) . " AND n % 3 > 0; $scan");
	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$lab->run($delete->(0.6, 0.9) . "; $scan; RESET killidx.reclaim");
	$old->query('COMMIT');
	return;
}

sub make_specimen
{
	my ($design) = @_;

	$lab->run("SET killidx.test_format = $design->{format}");
	my $specimen = $lab->make_specimen(%$design, fill => sub { fill($design) });
	my $file = $specimen->{file};

	$lab->install($specimen, $file);
	is($lab->run("SELECT killidx_format('i')"), $design->{format}, "$design->{name}: format");
	is( $lab->run(
			"SELECT killidx_verify('i', true), free_pages > 0, dead_entries > 0,
					retired_entries > 0 FROM killidx_stats('i')"),
		'|t|t|t',
		"$design->{name} is sound, with free pages and both marks");
	ok((grep { $file->get($_, 'flags') & PAGE_SUMMARISED } $file->level(0)),
		"$design->{name} has summaries");

	for my $name (sort keys %scans)
	{
		my ($settings, $query, $node) = @{ $scans{$name} };

		like($lab->run("$settings EXPLAIN $query"), qr/\Q$node/, "$design->{name}: $name plan");
		$specimen->{answer}{$name} = $lab->run(
			"SET enable_seqscan = on; SET enable_sort = on;" .
			  scan_sql($name) =~ s/= on/= off/gr .
			  '; SET enable_seqscan = off; SET enable_sort = off');
	}
	return $specimen;
}

my (%kinds, %outcomes, $case);
my $faults = 0;

sub fault
{
	my ($problem) = @_;

	diag "$case: $problem";
	return $faults++;
}

# Any error will do here but a timeout.
sub attempt_each
{
	my @scripts = @_;
	my @results = eval { $lab->attempt_each(@scripts) }
	  or BAIL_OUT("crash or hang at $case: $@");

	fault("timeout in: $scripts[$_]")
	  for grep { $results[$_][1] =~ /^57014/ } 0 .. $#scripts;
	return @results;
}

# Returns whether the verifier found the index sound.
sub inspect
{
	my ($block) = @_;
	my @errors = map { $_->[1] } attempt_each(
		map { "SELECT count(*) FROM killidx_$_" } "verify('i', true)",
		"stats('i')", "page_items('i', $block)");

	fault("block not named in: $_")
	  for grep { $_ ne '' && !/block $block\b/ } @errors;
	return $errors[0] eq '';
}

# On an index that passed the verifier, nothing may fail or answer wrongly.
sub read_and_write
{
	my ($specimen, $sound) = @_;
	my @reads = map { [ scan_sql($_), $specimen->{answer}{$_} ] } sort keys %scans;
	my @writes = map { [$_] } 'VACUUM (INDEX_CLEANUP ON) t',
	  insert_rows($specimen, 'g % 2 = 0 AND g NOT IN (SELECT n FROM t)'),
	  'DELETE FROM t WHERE ' . rows_between($specimen, sort(rand(), rand())) .
	  join('', map { ';' . scan_sql($_) } qw(forward bitmap backward));

	# Scans tidy pages, so in half of the cases they come after the writes.
	my @steps = (shuffle(@reads), shuffle(@writes));
	@steps = map { [ $_->[0] ] } reverse @steps if rand() < 0.5;
	push @steps, ["SELECT killidx_verify('i', true)"];

	my @results = attempt_each(map { $_->[0] } @steps);
	for my $step (@steps)
	{
		my ($sql, $answer) = @$step;
		my ($output, $error) = @{ shift @results };

		$outcomes{ $error =~ /^(\w{5}):/ ? "error $1" : 'no error' }++;
		fault("passed the verifier, but: $sql: $output $error")
		  if $sound && ($error ne '' || $output ne ($answer // $output));
	}
	return;
}

sub summary
{
	my ($counts) = @_;
	return join ', ', map { "$_ $counts->{$_}" } sort keys %$counts;
}

$lab->run('SET enable_seqscan = off; SET enable_sort = off');
my @specimens;
for my $format (1, 2)
{
	push @specimens,
	  map { make_specimen({ %$_, name => "$_->{name}_$format", format => $format }) } @designs;
}
my $start = time;
my ($done, $found) = (0, 0);

diag "seed $first_seed, $mutations mutations";
for my $seed ($first_seed .. $first_seed + $mutations - 1)
{
	srand $seed;
	my $specimen = pick(@specimens);
	my $file = $specimen->{file}->copy;
	my ($kind, $block, $change) = mutate($file);

	# These take different paths when they change a page, or lock one.
	my $persistence = pick('', '', 'UNLOGGED', 'UNLOGGED', 'TEMP');

	$case = "seed $seed ($persistence $specimen->{name}, block $block, $change)";
	note $case;
	$lab->run('VACUUM pg_class, pg_attribute, pg_type, pg_depend, pg_index') if $seed % 200 == 0;
	$lab->run("SET killidx.test_format = $specimen->{format}");
	$lab->install($specimen, $file, $persistence);

	my $sound = inspect($block);
	read_and_write($specimen, $sound);
	$kinds{$kind}++;
	$found++ if !$sound;
	$done++;
	last if Killidx::Torture::told_to_stop();
}

diag 'mutations: ' . summary(\%kinds);
diag "the verifier reported $found of them";
diag 'reads and writes: ' . summary(\%outcomes);
note "counts: mutations=$done reported=$found seconds=", time - $start;
is($faults, 0, 'no hang, unnamed block or missed damage');

$lab->stop;
done_testing();
