package Bench::Catalog;

# All workloads, in groups.  Neighbours that share data stay next to each other.
#
# A workload has a "name", a function "run" of the harness, the "configs" in
# which it is run, and perhaps "settings" for the server.  A job is a workload
# in one configuration.

use strict;
use warnings;

use List::Util qw(any pairkeys pairs);

use Bench::Group::Dead;
use Bench::Group::Keys;
use Bench::Group::Old;
use Bench::Group::Reads;
use Bench::Group::Sizes;
use Bench::Group::Small;
use Bench::Group::Table;
use Bench::Group::Writes;

my @CONFIGS = qw(untuned default preloaded large instructions);

my @GROUPS = (
	old => [ Bench::Group::Old::workloads() ],
	keys => [ Bench::Group::Keys::workloads() ],
	dead => [ Bench::Group::Dead::workloads() ],
	table => [ Bench::Group::Table::workloads() ],
	small => [ Bench::Group::Small::workloads() ],
	reads => [ Bench::Group::Reads::workloads() ],
	writes => [ Bench::Group::Writes::workloads() ],
	sizes => [ Bench::Group::Sizes::workloads() ]
);

sub configs
{
	return @CONFIGS;
}

sub groups
{
	return pairkeys @GROUPS;
}

# The workloads that have one of the names, or are in a group that has.
sub named
{
	my @names = @_;
	my %found = map { $_ => 0 } @names;
	my @chosen;
	for my $pair (pairs @GROUPS)
	{
		my ($group, $workloads) = @{$pair};
		for my $workload (@{$workloads})
		{
			my @matches = grep { exists $found{$_} } $group, $workload->{name};
			$found{$_} = 1 for @matches;
			push @chosen, $workload if @matches;
		}
	}
	my @unknown = grep { !$found{$_} } @names;
	die "no such workload or group: @unknown; see --list\n" if @unknown;
	return @chosen;
}

# The jobs of the named workloads, by default all, in these configurations.
sub jobs
{
	my ($configs, @names) = @_;
	my @workloads = named(@names ? @names : groups());
	my @jobs;
	for my $config (@{$configs})
	{
		die "no such configuration: $config; see --help\n"
		  if !any { $_ eq $config } @CONFIGS;
		for my $workload (@workloads)
		{
			push @jobs,
			  { %{$workload}, config => $config, key => "$config/$workload->{name}" }
			  if any { $_ eq $config } @{ $workload->{configs} };
		}
	}
	return @jobs;
}

1;
