# The indexes' disk is full under load.  Writes may fail, but no read, VACUUM or
# pass of the cleaner does, and the indexes stay sound.
#
# The disk is a small tmpfs in a namespace of our own, which needs no privileges.
# KILLIDX_FILLS says how often it fills up.  KILLIDX_SEED fixes the load.
use strict;
use warnings;

use File::Path qw(remove_tree);
use File::Spec;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Killidx::Test;
use Killidx::Torture;

my $fills = $ENV{KILLIDX_FILLS} // 1;
srand($ENV{KILLIDX_SEED} // 1);

# The file system lasts until this process loses its input.  Others reach it
# through the process's root.
my $mount_point = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir);
my ($input, $output) = ('', '');
my $holder = IPC::Run::start(
	[   'sh', '-c', 'exec unshare --map-root-user --mount sh -c "$1" "$0"', $mount_point,
		'mount -t tmpfs -o size=32m none "$0" && echo "holder $$" && exec cat'
	],
	'<', \$input, '>&', \$output);
$holder->pump while $holder->pumpable && $output !~ /\n/;
my ($pid) = $output =~ /^holder (\d+)/
  or plan skip_all => 'cannot mount a file system without privileges: ' . $output =~ s/\n.*//sr;
my $disk = "/proc/$pid/root$mount_point";

my $lab = Killidx::Torture->start('allow_in_place_tablespaces = on', 'full_disk');
my ($primary, $standby) = $lab->nodes;
my $counts = $lab->counts;

# The standby's copy of the tablespace stays in its data directory.
sub create_tablespace
{
	my $path = $primary->data_dir . '/pg_tblspc/' . sql(
		$primary, q{
		CREATE TABLESPACE small LOCATION '';
		SELECT oid FROM pg_tablespace WHERE spcname = 'small'});

	mkdir "$disk/" . s{.*/}{}r or die "$disk: $!" for glob "$path/*";
	remove_tree($path);
	symlink $disk, $path or die "$path: $!";
	return;
}

sub fill_disk
{
	open my $ballast, '>>', "$disk/ballast" or die "$disk: $!";
	1 while syswrite $ballast, 'x' x 4096;
	die "$disk: $!" unless $!{ENOSPC};
	close $ballast;
	return;
}

sub run_load
{
	my ($writer) = @_;

	$lab->add_clients($primary, 6, 2, "$writer\@3", 'compare@2');
	$lab->add_clients($primary, 1, 2, qw(vacuum clean snapshot));
	return $lab->finish_clients;
}

sub refusals
{
	return sql($primary, "SELECT pg_sequence_last_value('refusals')") || 0;
}

# The indexes are rebuilt first, so that they have no free pages and must grow.
sub fill_and_check
{
	my ($number) = @_;
	my $label = "fill $number";
	my $earlier = refusals();
	my $complaints = '';

	$lab->configure('killidx.wal_format' => (qw(generic builtin compact))[ $number % 3 ]);
	sql($primary, q{
		SELECT format('SET killidx.test_format = %s', 1 + pick(2)),
			format('REINDEX (TABLESPACE small) INDEX %s_index', name)
		FROM shapes \gexec});
	$lab->await(
		'a write to be refused',
		sub {
			fill_disk();
			$complaints = run_load('cramped');
			return $complaints || refusals() > $earlier;
		});
	unlink "$disk/ballast" or die "$disk: $!";
	is($complaints . run_load('churn'), '', "$label: no client met a fault") or return 0;
	catch_up($primary, $standby);
	$counts->{fills}++;
	return $lab->check_everything($label) && is($lab->alarms, '', "$label: the logs show no fault");
}

create_tablespace();
for my $number (1 .. $fills)
{
	last if !fill_and_check($number) || $lab->told_to_stop;
}

$counts->{refusals} = refusals();
$lab->stop;
$holder->finish;
$lab->report;
done_testing();
