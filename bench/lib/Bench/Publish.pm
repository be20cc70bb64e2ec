package Bench::Publish;

# Takes saved results into bench/results.json, and draws the tables of
# docs/benchmarks.md and the plots of docs/plots from there.

use strict;
use warnings;

use List::Util qw(any first uniq);

use Bench::Catalog;
use Bench::Plot;
use Bench::Results;
use Bench::Steal;
use Bench::Table;
use Bench::Util qw(project_path read_file write_file);

my $RESULTS = project_path('bench/results.json');
my $PAGE = project_path('docs/benchmarks.md');

# Returns the keys of the jobs that have no result.
sub publish
{
	my ($path) = @_;
	my @keys = map { $_->{key} } Bench::Catalog::jobs([ Bench::Catalog::configs() ]);
	my $results = _adopt($path, @keys);
	my $page = read_file($PAGE);
	my ($sections, $plots) = _sections($results);

	for my $name (sort keys %{$sections})
	{
		my ($begin, $end) = map { "<!-- $_ results: $name -->\n" } qw(begin end);
		$page =~ s/\Q$begin\E .*? \Q$end\E/$begin\n$sections->{$name}$end/xs
		  or die "$PAGE lacks the markers for \"$name\"\n";
	}
	unlink $RESULTS, glob q{"} . project_path('docs/plots/*.svg') . q{"};
	Bench::Results::merge($RESULTS, %{$results});
	write_file(project_path("docs/$_"), $plots->{$_}) for keys %{$plots};
	write_file($PAGE, $page);
	return grep { !$results->{$_} } @keys;
}

# The saved results of this release, and those published before that are of the
# same release, server and machine.  Nothing else stays on the page.
sub _adopt
{
	my ($path, @keys) = @_;
	my $saved = Bench::Results::load($path);
	my $release = Bench::Results::release();
	my @new = grep { $saved->{$_} && !$saved->{$_}{trial} } @keys;
	@new = grep { $saved->{$_}{release} eq $release } @new
	  or die "$path has only trials, or results of another release than $release\n";

	my ($newest) = sort { $b->{time} <=> $a->{time} } @{$saved}{@new};
	my %all = (%{ Bench::Results::load($RESULTS) }, %{$saved}{@new});
	return { %all{ grep { $all{$_} && _setting($all{$_}) eq _setting($newest) } @keys } };
}

sub _setting
{
	my ($result) = @_;
	return "killidx $result->{release} and PostgreSQL $result->{version} on $result->{hardware}";
}

sub _major
{
	my ($results) = @_;
	return (values %{$results})[0]{version} =~ s/\D.*//xr;
}

# Returns the text for each pair of markers, and the plots by their file names.
sub _sections
{
	my ($results) = @_;
	my (%sections, %plots);
	my @groups = Bench::Catalog::groups();
	my $image = sub {
		my ($name, $description, $svg) = @_;
		my $file = "plots/$name-pg" . _major($results) . '.svg';
		$plots{$file} = $svg;
		return "![$description]($file)\n\n";
	};

	$sections{circumstances} = _circumstances($results);
	$sections{overview} = _overview($results, $image);
	$sections{$_} = _table($results, [qw(default preloaded)], $_) for @groups;
	$sections{$_} = _table($results, [$_], @groups) for qw(large instructions);
	$sections{untuned} = _timelines($results, $image) . _table($results, ['untuned'], @groups);
	return (\%sections, \%plots);
}

sub _circumstances
{
	my ($results) = @_;
	my @keys = sort keys %{$results};
	my @dates = uniq sort map { $_->{date} } values %{$results};
	my %keys_with;
	push @{ $keys_with{"@{ $results->{$_}{options} }"} }, "`$_`" for @keys;
	delete $keys_with{q{}};

	my @sentences = (
		sprintf('The figures are from %s, on %s.',
			_setting($results->{ $keys[0] }), join ' and ', @dates),
		map { "These ran with `$_`: " . join(', ', @{ $keys_with{$_} }) . q{.} }
		  sort keys %keys_with
	);
	my @disturbed = map { "`$_` ($results->{$_}{stolen_percent}%)" }
	  grep { !m{^instructions/}x && Bench::Steal::remark($results->{$_}) } @keys;
	push @sentences, 'The host took CPU time during ' . join(', ', @disturbed) . q{.}
	  if @disturbed;
	return join("\n", @sentences) . "\n\n";
}

# A bar for every rate on clean data in the default configuration.
sub _overview
{
	my ($results, $image) = @_;
	my @bars;
	for my $job (Bench::Catalog::jobs(['default'], qw(small reads writes)))
	{
		my $result = $results->{ $job->{key} } or next;
		for my $row (grep { $_->{label} =~ m{/s$}x } @{ $result->{rows} })
		{
			my ($case) = $row->{label} =~ /^(.*),/x;
			push @bars,
			  [
				join(': ', $job->{name}, $case ? lcfirst $case : ()),
				(Bench::Table::summary($row))[2]
			  ];
		}
	}
	return q{} if !@bars;
	my $title = q{killidx's rate over btree's, not preloaded};
	return $image->('rates', $title, Bench::Plot::ratio_bars($title, @bars));
}

sub _timelines
{
	my ($results, $image) = @_;
	my $text = q{};
	for my $job (Bench::Catalog::jobs(['untuned']))
	{
		my $result = $results->{ $job->{key} } or next;
		my $timeline = $result->{timeline} or next;
		$text .= $image->(
			$job->{name},
			"$timeline->{title}: $timeline->{unit} over time",
			Bench::Plot::timeline($timeline, "PostgreSQL $result->{version}, default settings")
		);
	}
	return $text;
}

# A workload's lines: the cells of each of its measures in each configuration.
sub _lines
{
	my ($results, $configs, $name) = @_;
	my @runs = map { ($results->{"$_/$name"} // {})->{rows} // [] } @{$configs};
	my @lines;
	for my $label (uniq map { $_->{label} } map { @{$_} } @runs)
	{
		my @rows = map { scalar first { $_->{label} eq $label } @{$_} } @runs;
		push @lines,
		  [
			@lines ? q{} : "`$name`",
			$label,
			map { $_ ? Bench::Table::cells($_) : (q{}) x 3 } @rows
		  ];
	}
	return @lines;
}

sub _table
{
	my ($results, $wanted, @groups) = @_;
	my @configs = grep {
		any { $results->{ $_->{key} } } Bench::Catalog::jobs([$_], @groups)
	} @{$wanted};
	return "These have not been measured for this release.\n\n" if !@configs;

	my @heading =
	  map { ('btree', $_ eq 'preloaded' ? 'killidx, preloaded' : 'killidx', 'Ratio') } @configs;
	my @lines =
	  map { _lines($results, \@configs, $_->{name}) } Bench::Catalog::named(@groups);
	return Bench::Table::markdown([ 'Workload', 'Measure', @heading ], @lines) . "\n";
}

1;
