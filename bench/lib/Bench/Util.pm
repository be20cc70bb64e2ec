package Bench::Util;

# Files, statistics and number formats.

use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use IPC::Open3 qw(open3);
use POSIX qw(floor log10);
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(capture figure median need_packages project_path
  read_file run_lines wait_until with_server write_file);

my $PROJECT = abs_path(dirname(__FILE__) . '/../../..');

sub project_path
{
	my ($relative) = @_;
	return "$PROJECT/$relative";
}

# The start of a command that runs with killidx installed in a private server.
sub with_server
{
	my ($server) = @_;
	return (project_path('tools/with-server'),
		$server ? ('--pg', $server) : ());
}

sub need_packages
{
	my @names = @_;
	system(project_path('tools/need-packages'), @names) == 0
	  or die "cannot install @names\n";
	return;
}

sub read_file
{
	my ($path) = @_;
	open my $file, '<', $path or croak "cannot read $path: $!";
	my $text = do { local $/ = undef; <$file> };
	close $file or croak "cannot read $path: $!";
	return $text;
}

sub write_file
{
	my ($path, $text) = @_;
	make_path(dirname($path));
	open my $file, '>', $path or croak "cannot write $path: $!";
	print {$file} $text;
	close $file or croak "cannot write $path: $!";
	return;
}

# Runs a command, passing each line of its output and errors to $on_line as it
# comes.  Returns them all, or dies with them if the command fails.
sub run_lines
{
	my ($on_line, @command) = @_;
	my $pid = open3(my $input, my $output, undef, @command);
	my $text = q{};
	close $input or croak "cannot start $command[0]: $!";
	while (my $line = <$output>)
	{
		$text .= $line;
		$on_line->($line);
	}
	waitpid $pid, 0;
	croak "@command failed:\n$text" if $?;
	return $text;
}

sub capture
{
	my @command = @_;
	return run_lines(sub { }, @command);
}

sub wait_until
{
	my ($what, $is_done) = @_;
	my $deadline = time + 120;
	while (!$is_done->())
	{
		croak "timed out waiting for $what" if time > $deadline;
		sleep 0.02;
	}
	return;
}

sub median
{
	my @values = @_;
	my @sorted = sort { $a <=> $b } @values;
	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

# A number for reading: all its whole digits, and at least three in all.
sub figure
{
	my ($number) = @_;
	my $decimals = $number == int $number ? 0 : 2 - floor(log10(abs $number));
	my $text = sprintf '%.*f', $decimals > 0 ? $decimals : 0, $number;
	1 while $text =~ s/^(-?\d+)(\d{3})/$1,$2/x;
	return $text;
}

1;
