# Trips each of the verifier's checks with one deliberate edit of an index.
use strict;
use warnings;

use Test::More;

use Killidx::Damage;
use Killidx::IndexFile;
use Killidx::Test;

my $lab = Killidx::Damage->start;

sub built_specimen
{
	my ($name, $columns, $index, $rows) = @_;

	return $lab->make_specimen(
		name => $name,
		columns => $columns,
		index => "CREATE INDEX i ON t USING killidx $index",
		fill => sub { $lab->run("INSERT INTO t $rows; REINDEX INDEX i") });
}

# Two levels, with the even numbers as keys.
my $plain = built_specimen('plain', 'k int, v int', '(k) INCLUDE (v)',
	'SELECT 2 * g, g FROM generate_series(1, 2000) g');

# Posting lists of five.
my $lists = built_specimen('lists', 'k int', '(k)',
	'SELECT g / 5 FROM generate_series(0, 3999) g');

# Three levels.
my $deep = built_specimen('deep', 'k text COLLATE "C"', '(k)',
	"SELECT rpad(to_char(g, 'FM000'), 400, 'x') FROM generate_series(1, 800) g");

my ($f, @leaves, $leaf);

sub begin_edit
{
	my ($specimen) = @_;

	$f = $specimen->{file}->copy;
	@leaves = $f->level(0);
	$leaf = $leaves[1];
	return;
}

# The edit returns the block that the error must name.  With ROWS, it takes
# heapallindexed to find it.
sub trips
{
	my ($specimen, $problem, $edit, $rows) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	begin_edit($specimen);
	my $block = $edit->();
	$lab->install($specimen, $f);

	my $error = $lab->error_of("SELECT killidx_verify('i')");
	if ($rows)
	{
		is($error, '', "the tree alone is sound: $problem");
		$error = $lab->error_of("SELECT killidx_verify('i', true)");
	}
	return like($error,
		qr/^XX002: index "i" is damaged at block $block: [^\n]*$problem.*^HINT:  REINDEX/ms,
		$problem);
}

sub trips_with_rows
{
	my @arguments = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return trips(@arguments, 1);
}

sub passes
{
	my ($specimen, $name, $edit) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	begin_edit($specimen);
	$edit->();
	$lab->install($specimen, $f);
	return is($lab->error_of("SELECT killidx_verify('i', true)"), '', $name);
}

# Edits of the second leaf.
sub set_field
{
	my ($value, @field) = @_;
	return sub { $f->set($value, $leaf, @field); return $leaf; };
}

sub add_to_field
{
	my ($amount, @field) = @_;
	return sub { $f->add($amount, $leaf, @field); return $leaf; };
}

sub set_horizon
{
	my ($block, @ids) = @_;

	$f->set(shift @ids, $block, $_) for qw(lowest highest stamp);
	return $block;
}

# Marks an entry that has one TID, and keeps the page consistent.
sub mark
{
	my ($marks, $item) = @_;

	$f->add($marks, $leaf, 'heap_offset', $item);
	$f->add(1, $leaf, 'marked');
	if ($marks & DEAD)
	{
		$f->add(1, $leaf, 'dead');
		$f->set(LP_DEAD, $leaf, 'state', $item);
	}
	return $leaf;
}

# Deleters that no snapshot has seen end, so nothing is hidden.
my @future = (1 << 40, 1 << 41, 1 << 42);

# Retires and summarises all of the second leaf of a two-level tree.
sub summarise
{
	my @horizon = @_;

	mark(RETIRED, $_) for FIRST_ITEM .. $f->last_item($leaf);
	$f->set(PAGE_SUMMARISED, $leaf, 'flags');
	$f->add(DOWNLINK_SUMMARISED, ROOT, 'info', FIRST_ITEM + 1);
	$f->add(1, ROOT, 'marked');
	set_horizon($_, @horizon) for ROOT, $leaf;
	return $leaf;
}

sub append_copy_of_leaf
{
	my $block = $f->nblocks;

	$f->set_page($block, $f->page($leaf));
	$f->set($block, $block, 'block');
	return $block;
}

passes($_, "$_->{name} is sound", sub { }) for $plain, $lists, $deep;
is($deep->{file}->get(ROOT, 'level'), 2, 'the deep index has three levels');
passes($plain, 'a summary may be ahead of the snapshot',
	sub { summarise(@future) });
passes($plain, 'a block of zeros may end the file',
	sub { $f->set_page($f->nblocks, "\0" x BLOCK_SIZE) });

note 'the file, the metapage and the root';
trips($plain, 'the file ends before it',
	sub { $f = Killidx::IndexFile->new($f->page(0)); return ROOT; });
trips($plain, 'not a killidx metapage',
	sub { $f->add(1, 0, 'magic'); return 0; });
trips($plain, 'invalid metapage', sub { $f->add(8, 0, 'lower'); return 0; });
trips($plain, 'not a root page',
	sub { $f->set($leaf, ROOT, 'left'); return ROOT; });

note 'headers and tails';
trips($plain, 'invalid page header', $_)
  for add_to_field(-8, 'special'), add_to_field(1, 'lower'),
  add_to_field(1, 'layout'), set_field(1, 'header_flags'),
  set_field(1, 'prune_xid');
trips($plain, 'invalid page tail', $_)
  for add_to_field(1, 'page_id'), add_to_field(1, 'block'),
  set_field(256, 'level');
trips($plain, 'too few items', set_field(HEADER_SIZE, 'lower'));
trips($plain, 'unknown page flags', set_field(4, 'flags'));
trips($plain, 'belongs to no item', $_)
  for add_to_field(-4, 'lower'), add_to_field(-8, 'upper');
trips($plain, 'it counts', add_to_field(1, $_)) for qw(count marked dead);

my $format = $plain->{file}->get(0, 'format');
is($format, $ENV{KILLIDX_FORMAT} // 2, "the specimens have format $format");
trips($plain, "its tail is not of format $format",
	sub { set_field($format == 1 ? $f->last_item($leaf) + 1 : 0, 'counted_end')->() });
trips($plain, "its tail is not of format $format",
	sub { $f->set(FIRST_ITEM, ROOT, 'counted_end'); return ROOT; });
if ($format == 2)
{
	trips($plain, 'it counts', add_to_field(1, 'counted_end'));
	trips($plain, 'it counts', add_to_field(-1, 'counted_end'));
}

# Gives the last leaf a high key that is empty, but for this padding.
sub pad_high_key
{
	my ($padding) = @_;
	my $block = $leaves[-1];

	$f->add(-8, $block, 'upper');
	$f->add(-8, $block, 'start', $_) for HIGH_KEY .. $f->last_item($block);

	my $page = $f->page($block);
	substr $page, $f->get($block, 'upper'), 8, '';
	substr $page, TAIL - 8, 0, pack 'Q', $padding;
	$f->set_page($block, $page);
	$f->set(16, $block, $_, HIGH_KEY) for qw(length size);
	return $block;
}

trips($plain, 'values of item 1 do not fill it', sub { pad_high_key($format == 1 ? 0 : 1) });
passes($plain, "the last leaf's high key may be padded with zeros", sub { pad_high_key(0) })
  if $format == 2;

note 'items';
trips($plain, 'item 5 has an invalid position or length', $_)
  for add_to_field(1, 'start', 5), set_field(TAIL, 'start', 5),
  set_field(8, 'length', 5), set_field(0, 'size', 5);
trips($plain, 'item 5 overlaps another', add_to_field(16, 'start', 5));
trips($plain, 'line pointer of item 5', set_field($_, 'state', 5))
  for 0, 2, LP_DEAD;
trips($plain, 'line pointer of item 1', set_field(LP_DEAD, 'state', HIGH_KEY));
trips($plain, 'line pointer of item 5',
	sub { mark(RETIRED | DEAD, 5); set_field(LP_NORMAL, 'state', 5)->(); });
trips($plain, 'item 5 is not an entry', $_)
  for add_to_field(DOWNLINK_SUMMARISED, 'info', 5), set_field(8, 'size', 5);
trips($plain, 'item 1 is not a high key',
	add_to_field(DOWNLINK_SUMMARISED, 'info', HIGH_KEY));
trips($plain, 'item 3 is not a downlink',
	sub { $f->add(-2, ROOT, 'length', 3); return ROOT; });
trips($plain, 'separator 1 has the wrong number of columns',
	set_field($_, 'heap_block', HIGH_KEY))
  for 0, 2;
trips($plain, 'separator 2 has the wrong number of columns',
	sub { $f->set(1, ROOT, 'heap_block', FIRST_ITEM); return ROOT; });
trips($plain, 'item 1 has an invalid heap TID',
	set_field(RETIRED + 1, 'heap_offset', HIGH_KEY));
trips($plain, 'item 5 has an invalid heap TID', set_field($_, 'heap_offset', 5))
  for 0, 292, 3000;
trips($plain, 'item 5 points past the end of the table',
	set_field(1, 'heap_block_high', 5));
trips($deep, 'value of column 1 runs past its item',
	add_to_field(4 * 16, 'word', 5));
trips($deep, 'values of item 5 do not fill it',
	add_to_field(-4 * 16, 'word', 5));
trips($plain, 'flags of item 5 do not match', add_to_field(0x4000, 'info', 5));
trips($lists, 'item 5 is not an entry', add_to_field(-2, 'length', 5));
trips($lists, 'posting list of item 5 is out of order',
	set_field(1000, 'heap_block', 5, 2));

note 'order';
trips($plain, 'items 4 and 5 are out of order', add_to_field(-3, 'word', 5));
trips($lists, 'items 4 and 5 are out of order',
	sub {
		$f->add(-1, $leaf, 'word', 5);
		add_to_field(-1, 'heap_offset', 5)->();
	});
trips($plain, 'items 3 and 4 are out of order',
	sub { $f->set($f->get(ROOT, 'word', 3), ROOT, 'word', 4); return ROOT; });
trips($plain, 'is not before the high key',
	sub { add_to_field(2, 'word', $f->last_item($leaf))->() });
trips($plain, 'item 2 is before its low boundary',
	add_to_field(-1, 'word', FIRST_ITEM));
trips($deep, 'item 3 is before its low boundary',
	sub {
		my $block = ($f->level(1))[1];
		$f->set(0x30303030, $block, 'second_word', 3);
		return $block;
	});
trips($plain, 'its high key differs from item 4 of block 1',
	add_to_field(1, 'word', HIGH_KEY));
trips($deep, 'its high key differs from item 1 of block',
	sub {
		my $parent = ($f->level(1))[0];
		my $block = $f->get($parent, 'child', $f->last_item($parent));
		$f->add(1 << 24, $block, 'second_word', HIGH_KEY);
		return $block;
	});

note 'links';
trips($plain, 'impossible link',
	sub { $f->set($_, ROOT, 'child', 3); return ROOT; })
  for 0, ROOT, 1000, NO_BLOCK;
for my $field (qw(generation level flags))
{
	trips($plain, 'its link to block \d+ leads to another page',
		sub { $f->add(1, $leaves[0], $field); return ROOT; });
	trips($plain, 'its link to block \d+ leads to another page',
		sub { $f->add(1, $leaf, $field); return $leaves[0]; });
}
trips($plain, 'its right link differs from the next downlink', $_)
  for add_to_field(1, 'right_generation'), set_field(NO_BLOCK, 'right'),
  sub { set_field($leaves[3], 'right')->() };
trips($deep, 'its right link differs from the next downlink',
	sub {
		my $parent = ($f->level(1))[1];
		$f->add(1, $parent, 'child_generation', FIRST_ITEM);
		return $f->get($f->get($parent, 'child', FIRST_ITEM), 'left');
	});
trips($plain, 'its left link does not lead to block', add_to_field(1, 'left'));
trips($plain, 'its left link does not fit its place',
	sub { $f->set($leaf, $leaves[0], 'left'); return $leaves[0]; });
trips($plain, 'in use but not in the tree', \&append_copy_of_leaf);
trips($plain, 'free page is not empty',
	sub {
		my $block = append_copy_of_leaf();
		$f->set(PAGE_FREE, $block, 'flags');
		return $block;
	});

note 'marks, horizons and summaries';
trips($plain, 'dead but not retired', sub { mark(DEAD, 5) });
trips($plain, 'a horizon but no marks', sub { set_horizon($leaf, @future) });
for my $ids ([ 9, 8, 10 ], [ 8, 9, 9 ], [ 0, 8, 9 ], [ 0, 0, 9 ])
{
	trips($plain, 'its horizon is out of order',
		sub { set_horizon(mark(RETIRED, 5), @$ids) });
}
for my $case ([ RETIRED, 8 ], [ RETIRED | DEAD, 10 ])
{
	trips($plain, 'deleter of dead entries is outside its horizon',
		sub {
			set_horizon(mark($case->[0], 5), 8, 9, 10);
			set_field($case->[1], 'dead_xid')->();
		});
}
trips($plain, 'summarised but not all marked',
	set_field(PAGE_SUMMARISED, 'flags'));
trips($plain, 'its summary flag differs',
	sub { summarise(@future); set_field(0, 'flags')->(); });
for my $case ([ -1, 'lowest' ], [ 1, 'highest' ], [ 1, 'stamp' ])
{
	trips($plain, 'its horizon is not covered by that of block 1',
		sub { summarise(@future); add_to_field(@$case)->(); });
}

note 'the table';
trips_with_rows($plain, 'has no entry', $_)
  for add_to_field(1, 'word', 5), add_to_field(1, 'heap_block', 5);
trips_with_rows($plain, 'has other values',
	add_to_field(1, 'second_word', 5));
trips_with_rows($plain, 'hidden by a mark', sub { mark(RETIRED, 5) });
trips_with_rows($plain, 'hidden by a mark',
	sub { set_horizon(mark(RETIRED | DEAD, 5), @future) });
trips_with_rows($plain, 'a summary hides visible row',
	sub { summarise(8, 9, 10); return ROOT; });

# The entry of a deleted row points at a TID that a new row could take.
my $deleted = $lab->make_specimen(
	%$plain,
	name => 'deleted',
	fill => sub {
		$lab->run(
			'INSERT INTO t SELECT 2 * g, g FROM generate_series(1, 2000) g;
			 REINDEX INDEX i; DELETE FROM t');
	});
trips_with_rows($deleted, 'item 5 points at vacuumed row',
	set_field(280, 'heap_offset', 5));

# An index from before a VACUUM, on the table from after it.
for my $case ([ '', 'points at vacuumed row' ],
	[ 'INSERT INTO t VALUES (1000, 0)', 'does not belong to row' ])
{
	my $later = $lab->make_specimen(
		%$plain,
		name => 'later' . length $case->[0],
		index => 'CREATE INDEX i ON t USING killidx (k) INCLUDE (v) WHERE v > 0',
		fill => sub {
			$lab->run(
				"INSERT INTO t SELECT 2 * g, g FROM generate_series(1, 2000) g;
				 DELETE FROM t WHERE v + 0 = 500;
				 VACUUM (INDEX_CLEANUP ON) t; $case->[0]");
		});

	$later->{file} = $plain->{file};
	trips_with_rows($later, $case->[1], sub { return $leaf; });
}

# Equal rows, under an index that claims to be unique.
my $one_key = built_specimen('one_key', 'k int',
	'(k) WITH (deduplicate_items = off)',
	'SELECT NULL FROM generate_series(1, 2000)');
my %claim = (index => 'CREATE UNIQUE INDEX i ON t USING killidx (k)');
trips_with_rows({ %$lists, %claim, name => 'unique_lists' },
	'rows \(0,1\) and \(0,2\) are equal', sub { return $leaves[0]; });
passes({ %$one_key, %claim, name => 'distinct_nulls' },
	'nulls are distinct', sub { });

$lab->install(
	{   %$one_key,
		name => 'equal_nulls',
		index => "$claim{index} NULLS NOT DISTINCT"
	},
	$one_key->{file});
$lab->run(
	"DELETE FROM t WHERE ctid NOT IN (SELECT min(ctid) FROM t UNION SELECT max(ctid) FROM t)"
);
like(
	$lab->error_of("SELECT killidx_verify('i', true)"),
	qr/rows \(0,1\) and \(\d+,\d+\) are equal/,
	'equal rows are found several leaves apart');

note 'scans, and the way back';
my $forward = 'SELECT count(*) FROM (SELECT k FROM t ORDER BY k) s';
my $backward = 'SELECT count(*) FROM (SELECT k FROM t ORDER BY k DESC) s';
my $bitmap = 'SELECT sum(v) FROM t WHERE k > 0';

$lab->run('SET enable_seqscan = off; SET enable_sort = off');
for my $length (1, 3)
{
	begin_edit($plain);
	$f->set($leaf, $leaves[$length], 'right');
	$f->set($leaves[$length], $leaf, 'left');
	$lab->install($plain, $f);
	like($lab->error_of($_), qr/^XX002/, "a circle of $length stops: $_")
	  for $forward, $backward,
	  "SET enable_indexscan = off; $bitmap; RESET enable_indexscan";
}

$lab->run('REINDEX INDEX i');
is($lab->run("SELECT killidx_verify('i', true); $forward; $backward"),
	"\n2000\n2000", 'REINDEX repairs a damaged index');

begin_edit($plain);
$f->set(99, 0, 'format');
$lab->install($plain, $f);
like(
	$lab->error_of($_),
	qr/^0A000: .* unknown killidx format version 99.*^HINT: .*REINDEX/ms,
	"an unknown format is refused: $_")
  for "SELECT killidx_verify('i')", "SELECT killidx_stats('i')",
  "SELECT killidx_page_items('i', 1)", $forward, 'INSERT INTO t VALUES (1, 1)',
  'VACUUM (INDEX_CLEANUP ON) t';
$lab->run('REINDEX INDEX i');
is($lab->run("SELECT killidx_verify('i', true); $forward"),
	"\n2000", 'REINDEX replaces an unknown format');

# Page images leave out the hole, so replay could not repeat such an edit.
begin_edit($plain);
$f->add(16, $leaves[0], 'upper');
$lab->install($plain, $f);
$lab->run('DELETE FROM t WHERE v = 1');
like($lab->error_of('VACUUM (INDEX_CLEANUP ON) t'),
	qr/^XX002/, "VACUUM copies no item out of a page's hole");

# A leaf whose count is one short seems to be all dead while a row still lives.
my $count_rows = using('index') . 'SELECT count(v) FROM t WHERE k > 0;';
for my $remover ('VACUUM (INDEX_CLEANUP ON) t', $count_rows x 3)
{
	begin_edit($plain);
	my $entries = $f->get($leaves[0], 'count');
	$f->add(-1, $leaves[0], 'count');
	$lab->install($plain, $f);
	$lab->run(using('seq') . "DELETE FROM t WHERE v < $entries");
	like(
		$lab->error_of($remover),
		qr/^XX002: .* block $leaves[0]: it counts/,
		'a wrong count costs no live entry: ' . ($remover =~ /VACUUM/ ? 'VACUUM' : 'scans'));
}

$lab->stop;
done_testing();
