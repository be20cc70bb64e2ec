# The bytes of an index's file, with access to the fields of its pages.
#
# This is a second, independent reading of include/format, for 8 kB blocks on a
# little-endian 64-bit machine.
package Killidx::IndexFile;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);

use constant {
	BLOCK_SIZE => 8192,
	HEADER_SIZE => 24,
	TAIL => 8120,
	ROOT => 1,
	NO_BLOCK => 0xFFFFFFFF,
	HIGH_KEY => 1,
	FIRST_ITEM => 2,
	LP_NORMAL => 1,
	LP_DEAD => 3,
	RETIRED => 0x4000,
	DEAD => 0x8000,
	PAGE_FREE => 1,
	PAGE_SUMMARISED => 2,
	DOWNLINK_SUMMARISED => 0x2000,
};

our @EXPORT = qw(BLOCK_SIZE HEADER_SIZE TAIL ROOT NO_BLOCK HIGH_KEY FIRST_ITEM
  LP_NORMAL LP_DEAD RETIRED DEAD PAGE_FREE PAGE_SUMMARISED DOWNLINK_SUMMARISED);

# A field is [start, width], both in bits, from the start of its page.
sub bytes_at
{
	my ($offset, $size) = @_;
	return [ 8 * $offset, 8 * $size ];
}

sub lay_out
{
	my ($offset, @sizes) = @_;
	my %fields;

	while (my ($name, $size) = splice @sizes, 0, 2)
	{
		$fields{$name} = bytes_at($offset, $size);
		$offset += $size;
	}
	return %fields;
}

my %page_fields = (
	lay_out(
		10, qw(header_flags 2 lower 2 upper 2 special 2 layout 2 prune_xid 4
		  magic 4 format 4)),
	lay_out(
		TAIL, qw(lowest 8 highest 8 stamp 8 dead_xid 8 block 4 generation 4
		  right 4 right_generation 4 left 4 counted_end 2 reserved 2 level 2
		  flags 2 count 2 marked 2 dead 2 last_insert 2 ascending 2 page_id 2)));

my %line_pointer_fields =
  (start => [ 0, 15 ], state => [ 15, 2 ], length => [ 17, 15 ]);

sub new
{
	my ($class, $bytes) = @_;
	return bless { bytes => $bytes }, $class;
}

sub copy { my ($self) = @_; return ref($self)->new($self->{bytes}); }
sub bytes { my ($self) = @_; return $self->{bytes}; }
sub nblocks { my ($self) = @_; return length($self->{bytes}) / BLOCK_SIZE; }

# Finds a field of the page, or of an item, or of one of an entry's TIDs.
sub field
{
	my ($self, $block, $name, $item, $slot) = @_;

	return $name if ref $name;
	return $page_fields{$name} // croak "no field $name" if !defined $item;
	if (my $field = $line_pointer_fields{$name})
	{
		return [ 8 * (HEADER_SIZE + 4 * ($item - 1)) + $field->[0], $field->[1] ];
	}

	my $start = $self->get($block, 'start', $item);
	my $end = $start + $self->get($block, [ 8 * ($start + 6), 13 ]);
	my %fields = (
		size => [ 8 * ($start + 6), 13 ],
		lay_out($start + 6, qw(info 2 word 4 second_word 4)),
		lay_out($end, qw(child 4 child_generation 4)),
		lay_out(
			$slot ? $end + 6 * ($slot - 1) : $start,
			qw(heap_block_high 2 heap_block 2 heap_offset 2)));
	return $fields{$name} // croak "no field $name";
}

# get(BLOCK, FIELD [, ITEM [, SLOT]])
sub get
{
	my ($self, $block, @which) = @_;
	my ($start, $width) = @{ $self->field($block, @which) };
	my $bits = unpack 'b*',
	  substr $self->{bytes}, $block * BLOCK_SIZE + ($start >> 3), 9;

	return unpack 'Q<', pack 'b64', substr $bits, $start % 8, $width;
}

# set(VALUE, BLOCK, FIELD [, ITEM [, SLOT]])
sub set
{
	my ($self, $value, $block, @which) = @_;
	my ($start, $width) = @{ $self->field($block, @which) };

	vec($self->{bytes}, 8 * $block * BLOCK_SIZE + $start + $_, 1) =
	  ($value >> $_) & 1
	  for 0 .. $width - 1;
	return;
}

sub add
{
	my ($self, $amount, @where) = @_;
	return $self->set($self->get(@where) + $amount, @where);
}

sub page
{
	my ($self, $block) = @_;
	return substr $self->{bytes}, $block * BLOCK_SIZE, BLOCK_SIZE;
}

# The block may be the one just past the end.
sub set_page
{
	my ($self, $block, $page) = @_;
	substr $self->{bytes}, $block * BLOCK_SIZE, BLOCK_SIZE, $page;
	return;
}

sub last_item
{
	my ($self, $block) = @_;
	return ($self->get($block, 'lower') - HEADER_SIZE) / 4;
}

sub ntids
{
	my ($self, $block, $item) = @_;
	return 1 + int(
		(   $self->get($block, 'length', $item) -
			  $self->get($block, 'size', $item)) / 6);
}

# The blocks of a level, from left to right.
sub level
{
	my ($self, $level) = @_;
	my $block = ROOT;
	my @blocks;

	$block = $self->get($block, 'child', FIRST_ITEM)
	  while $self->get($block, 'level') > $level;
	for (; $block != NO_BLOCK; $block = $self->get($block, 'right'))
	{
		push @blocks, $block;
	}
	return @blocks;
}

1;
