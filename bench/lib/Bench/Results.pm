package Bench::Results;

# A results file is a JSON object with one line for each job, which holds
# its samples and the circumstances of its run.

use strict;
use warnings;

use JSON::PP;
use POSIX qw(strftime);

use Bench::Util qw(capture project_path read_file write_file);

my $JSON = JSON::PP->new->canonical;

sub load
{
	my ($path) = @_;
	return -e $path ? $JSON->decode(read_file($path)) : {};
}

# Adds jobs to a file, replacing their earlier results.
sub merge
{
	my ($path, %new) = @_;
	my %all = (%{ load($path) }, %new);
	my @lines = map { qq{"$_": } . $JSON->encode($all{$_}) } sort keys %all;
	write_file("$path.new", "{\n" . join(",\n", @lines) . "\n}\n");
	rename "$path.new", $path or die "cannot replace $path: $!\n";
	return;
}

sub release
{
	my ($release) =
	  read_file(project_path('killidx.control')) =~ /^default_version \s = \s '(.*)'/xm;
	return $release;
}

sub circumstances
{
	my $processors = read_file('/proc/cpuinfo');
	my $cores = () = $processors =~ /^processor/gxm;
	my ($model) = $processors =~ /^model \s name \s* : \s* (.*)/xm;
	my ($kilobytes) = read_file('/proc/meminfo') =~ /^MemTotal: \s+ (\d+)/xm;
	my ($version) = capture(qw(postgres --version)) =~ /(\d[\w.]*)/x;
	return (
		date => strftime('%Y-%m-%d', gmtime),
		time => time,
		release => release(),
		version => $version,
		hardware => sprintf(
			'%s, %d %scores, %.0f GB',
			$model // 'unknown processor',
			$cores,
			$processors =~ /\bhypervisor\b/x ? 'virtual ' : q{},
			$kilobytes / 2**20
		)
	);
}

1;
