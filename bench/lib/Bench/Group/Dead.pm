package Bench::Group::Dead;

# What dead entries cost when nothing but scans cleans up.

use strict;
use warnings;

use Bench::Query;

sub workloads
{
	return (
		_workload('dead-first-row', sub { first_rows(shift, 'index') }),
		_workload('dead-bitmap', sub { first_rows(shift, 'bitmap') }),
		_workload('dead-sparse', sub { Bench::Query->new(script => 'all-rows') },
			'id % 100 <> 0')
	);
}

# The events table has this many rows at its start to delete, and 1% more.
sub _doomed_rows
{
	my ($bench) = @_;
	return $bench->scaled(1_000_000);
}

sub load_events
{
	my ($bench, @sides) = @_;
	$bench->fresh_data('events', rows => int(1.01 * _doomed_rows($bench)));
	$bench->create_index($_, 'events', 'id') for @sides;
	return;
}

# Deletes by a sequential scan, so that no index learns of it.  The default is
# the rows at the start.
sub delete_events
{
	my ($bench, $condition) = @_;
	$condition //= 'id + 0 <= ' . _doomed_rows($bench);
	$bench->db->with_settings({ enable_indexscan => 'off', enable_bitmapscan => 'off' },
		sub { $bench->db->query("DELETE FROM events WHERE $condition") });
	return;
}

# The query for the first live rows, by an "index" or a "bitmap" scan.
sub first_rows
{
	my ($bench, $scan) = @_;
	return Bench::Query->new(
		script => $scan eq 'bitmap' ? 'first-rows-bitmap' : 'first-row',
		scan => $scan,
		variables => { deleted => _doomed_rows($bench) }
	);
}

sub _workload
{
	my ($name, $query_for, $condition) = @_;
	my $run = sub {
		my ($bench) = @_;
		_scan_after_delete($bench, $query_for->($bench), $condition);
	};
	return { name => $name, configs => ['default'], run => $run };
}

# Each side gets a table of its own, since the first scan also prunes the table.
sub _scan_after_delete
{
	my ($bench, $query, $condition) = @_;
	my $samples = $bench->alternate(
		$bench->rounds(0.4),
		sub {
			my ($side) = @_;
			load_events($bench, $side);
			delete_events($bench, $condition);
			my ($first, $settled) =
			  $query->first_and_settled_cost($bench->db, $side->{name});
			$query->check($bench->db, $side->{name});
			return (%{$settled}, first_ms => $first->{ms});
		}
	);
	$bench->report('First run, ms', $samples->{first_ms});
	$bench->report('Fourth run, ms', $samples->{ms});
	$bench->report('Fourth run, buffers', $samples->{buffers});
	return;
}

1;
