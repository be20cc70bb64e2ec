package Bench::Group::Small;

# Small, calm tables, where killidx has nothing to gain and its fixed costs show.

use strict;
use warnings;

use Bench::Instructions;
use Bench::Query;
use Bench::Rates qw(compare_on_own_tables compare_writes);

sub workloads
{
	my @counted = (configs => [qw(default instructions)]);
	return (
		{ name => 'lookup-row', @counted, run => \&_lookup_row },
		{ name => 'lookup-count', @counted, run => \&_lookup_count },
		{ name => 'calm-counters', @counted, run => \&_calm_counters },
		{ name => 'first-query', @counted, run => \&_first_query }
	);
}

sub _lookup
{
	my ($bench, $rows, %query) = @_;
	my $query = Bench::Query->new(%query, variables => { rows => $rows });
	$bench->separate_data(
		sub {
			$bench->add_data('lookup', rows => $rows);
			$bench->create_index(shift, 'lookup', 'code', unique => 1);
		}
	);
	compare_on_own_tables($bench, $query, unit => 'queries', label => 'one client');
	compare_on_own_tables($bench, $query,
		unit => 'queries', label => '100 clients', clients => 100);
	return;
}

sub _lookup_row
{
	my ($bench) = @_;
	return _lookup($bench, 5500, script => 'lookup-row', forced => 0, sample => { n => 42 });
}

sub _lookup_count
{
	my ($bench) = @_;
	return _lookup($bench, 100, script => 'lookup-count', scan => 'index_only');
}

# Adds 20 counters with a primary key.
sub add_counters
{
	my ($bench, $side) = @_;
	$bench->add_data('counters');
	return $bench->create_key($side, 'counters', 'id');
}

sub _calm_counters
{
	my ($bench) = @_;
	my ($read, $update) =
	  map { Bench::Query->new(script => $_, scan => 'any', sample => { id => 1 }) }
	  qw(counter-read counter-update);
	my $set_up = sub { add_counters($bench, shift) };

	$bench->separate_data($set_up);
	compare_on_own_tables($bench, $read, unit => 'queries', label => 'read one');
	compare_writes($bench, $update, $set_up,
		unit => 'updates', label => 'update one', table => 'counters', condition => 'id > 0');
	return;
}

sub _count_first_query
{
	my ($bench, $sql) = @_;
	my $counter = Bench::Instructions->new($bench->server);
	my $samples = $bench->alternate(
		1,
		sub {
			$bench->use_tables_of(shift);
			$bench->server->psql("--command=$sql");    # fills the buffers
			return (count => $counter->of_statement($sql));
		}
	);
	return $bench->report('Instructions', $samples->{count});
}

# Each side has a table of its own, or btree's would load the library as well.
sub _first_query
{
	my ($bench) = @_;
	my $sql = 'SELECT abalance FROM pgbench_accounts WHERE aid = 42';
	$bench->separate_data(
		sub {
			$bench->add_data('accounts', scale => 1);
			$bench->create_key(shift, 'pgbench_accounts', 'aid');
		}
	);
	return _count_first_query($bench, $sql) if $bench->is_config('instructions');
	return compare_on_own_tables($bench,
		Bench::Query->new(builtin => 'select-only', forced => 0, sql => $sql),
		unit => 'connections', connect => 1);
}

1;
