# Random damage to one page of an index file.  All choices come from rand().
package Killidx::Mutation;

use strict;
use warnings;

use Exporter qw(import);

use Killidx::IndexFile;

our @EXPORT = qw(mutate pick);

sub pick { my @choices = @_; return $choices[ rand @choices ]; }

sub between { my ($low, $high) = @_; return $low + int rand $high - $low + 1; }

# Near misses get past more checks than noise does, so most values are those.
sub other_value
{
	my ($old, $width, $nblocks) = @_;
	my $mask = ~0 >> (64 - $width);
	my $new = $old;

	while ($new == $old)
	{
		$new = $mask & pick(
			0, $mask,
			$old + pick(-8, -6, -4, -2, -1, 1, 2, 4, 6, 8),
			$old + 8 * between(-40, 40),
			$old ^ 1 << rand $width,
			between(0, $nblocks),
			int(rand 2**32) << 32 | int rand 2**32);
	}
	return $new;
}

sub any_item
{
	my ($file, $block) = @_;
	my $last = $file->last_item($block);

	return pick(HIGH_KEY, $last, map { between(HIGH_KEY, $last) } 1 .. 4);
}

# An entry and one of its TIDs, from a posting list if one turns up.
sub any_tid
{
	my ($file, $block) = @_;
	my ($item) = sort { $file->ntids($block, $b) <=> $file->ntids($block, $a) }
	  map { any_item($file, $block) } 1 .. 3;

	return ($item, int rand $file->ntids($block, $item));
}

sub any_byte
{
	my ($start, $size) = @_;
	return [ 8 * ($start + int rand $size), 8 ];
}

# Each kind chooses a field, in the terms of IndexFile's get.
my %field_for = (
	header => sub { pick(qw(lower upper lower upper special layout header_flags)) },
	'line pointer' => sub { (pick(qw(start state length)), any_item(@_)) },
	link => sub {
		my ($file, $block) = @_;
		return ('child', between(FIRST_ITEM, $file->last_item($block)))
		  if $file->get($block, 'level') > 0 && rand() < 0.5;
		return pick(qw(right right left block));
	},
	generation => sub {
		my ($file, $block) = @_;
		return ('child_generation', between(FIRST_ITEM, $file->last_item($block)))
		  if $file->get($block, 'level') > 0 && rand() < 0.5;
		return pick(qw(generation right_generation));
	},
	'entry length' => sub { (pick(qw(size info word)), any_item(@_)) },
	'posting list' => sub {
		(pick(qw(heap_block_high heap_block heap_offset heap_offset)), any_tid(@_));
	},
	tail => sub {
		pick(
			qw(lowest highest stamp dead_xid counted_end reserved level flags
			  count marked dead last_insert ascending page_id));
	},
	value => sub {
		my ($file, $block) = @_;
		my $item = any_item(@_);
		return any_byte($file->get($block, 'start', $item) + 8,
			pick(8, $file->get($block, 'length', $item) - 8));
	});

# Internal pages are few, but much depends on them.
sub choose_block
{
	my ($file, $with_items) = @_;
	my @blocks = ROOT .. $file->nblocks - 1;

	@blocks = grep { $file->last_item($_) >= HIGH_KEY } @blocks if $with_items;
	@blocks = grep { $file->get($_, 'level') > 0 } @blocks if rand() < 0.3;
	return pick(@blocks);
}

sub change_field
{
	my ($file, $block, $kind) = @_;
	my @which = $field_for{$kind}->($file, $block);
	my ($start, $width) = @{ $file->field($block, @which) };
	my $old = $file->get($block, @which);
	my $new = other_value($old, $width, $file->nblocks);

	$new = between(ROOT, $file->nblocks - 1) if $kind eq 'link' && rand() < 0.6;
	$file->set($new, $block, [ $start, $width ]);
	return (ref $which[0] ? 'byte ' . $start / 8 : "@which") . ": $old to $new";
}

# Writes that were lost or misplaced, in whole or in part.
sub change_page
{
	my ($file, $block) = @_;
	my $other = between(0, $file->nblocks - 1);
	my $source = pick("\0" x BLOCK_SIZE, $file->page($other));
	my $size = pick(512, 4096, BLOCK_SIZE);
	my $start = $size * int rand BLOCK_SIZE / $size;
	my $page = $file->page($block);

	substr $page, $start, $size, substr $source, $start, $size;
	$file->set_page($block, $page);
	return "$size bytes at $start from zeros or block $other";
}

# Returns the kind of mutation, the block and a description.
sub mutate
{
	my ($file) = @_;
	my $kind = pick('sector', sort keys %field_for);
	my $block = choose_block($file, $kind !~ /^(?:header|tail|sector)$/);

	return ($kind, $block,
		  $kind eq 'sector'
		? change_page($file, $block)
		: change_field($file, $block, $kind));
}

1;
