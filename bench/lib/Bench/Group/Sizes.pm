package Bench::Group::Sizes;

# The size of an index, freshly built and grown by inserts in random order.

use strict;
use warnings;

use List::Util qw(pairs);

my @KEYS = (
	'Unique integers' => 'number',
	'100 values' => 'tenant',
	'Text' => 'name',
	'uuid' => 'uuid',
	'Three columns' => 'tenant, at, id'
);

sub workloads
{
	return (
		{ name => 'size-built', configs => ['default'], run => \&_built },
		{ name => 'size-grown', configs => ['default'], run => \&_grown }
	);
}

sub _load
{
	my ($bench) = @_;
	return $bench->shared_data('keys', rows => $bench->scaled(300_000), probes => 1);
}

sub _report_pages
{
	my ($bench, $label) = @_;
	my $samples =
	  $bench->alternate(1, sub { (pages => $bench->db->pages(shift->{name})) });
	return $bench->report("$label, pages", $samples->{pages});
}

sub _built
{
	my ($bench) = @_;
	_load($bench);
	for my $key (pairs @KEYS)
	{
		my ($label, $columns) = @{$key};
		$bench->create_index($_, 'keys', $columns) for $bench->sides;
		_report_pages($bench, $label);
	}
	return;
}

sub _grown
{
	my ($bench) = @_;
	my $db = $bench->db;
	_load($bench);
	for my $key (pairs @KEYS)
	{
		my ($label, $columns) = @{$key};
		$db->query("CREATE TABLE grown AS SELECT $columns FROM keys WITH NO DATA");
		$bench->create_index($_, 'grown', $columns) for $bench->sides;
		$db->query("INSERT INTO grown SELECT $columns FROM keys ORDER BY shuffled");
		_report_pages($bench, $label);
		$db->query('DROP TABLE grown');
	}
	return;
}

1;
