# Lets 38 clients fight over small indexes, while more read them on a standby.
#
# KILLIDX_SECONDS says for how long.  KILLIDX_SEED fixes what each client asks
# for, though not how their work interleaves.
use strict;
use warnings;

use List::Util qw(max min);
use PostgreSQL::Test::Utils;
use Test::More;

use Killidx::Test;
use Killidx::Torture;

my $seconds = $ENV{KILLIDX_SECONDS} // 9;
my $round_seconds = min(60, max(3, int($seconds / 6)));
srand($ENV{KILLIDX_SEED} // 1);

my $lab = Killidx::Torture->start('shared_buffers = 32MB', qw(scattered keys));
my ($primary, $standby) = $lab->nodes;
my $counts = $lab->counts;

# What the load must have produced, or else it has not tested what it should.
my @expected = qw(compare standby_compare parallel page_scans standby_page_scans
  postponed_checks wal_borrowed switches_to_btree switches_to_killidx switches_blocking
  switches_partitioned assisted_upserts);
push @expected, qw(wal_split wal_merge wal_summary retired reused cleaner_passes cleaner_vacuums)
  if $lab->preloads;

sub wal_statistics
{
	my ($start, @filter) = @_;
	my ($statistics) = run_command(
		[   'pg_waldump', '--stats=record', @filter,
			'--path=' . $primary->data_dir . '/pg_wal',
			"--start=$start", '--end=' . $primary->lsn('flush')
		]);

	return $statistics;
}

# Counts the btree records of one index of format 2.
sub count_borrowed_records
{
	my ($start) = @_;
	my $relation = sql(
		$primary, q{
		SELECT concat_ws('/', dattablespace, oid, pg_relation_filenode(lasting_index(2)))
		FROM pg_database WHERE datname = current_database()});

	$counts->{wal_borrowed} += $_
	  for wal_statistics($start, "--relation=$relation") =~ m{^Btree/INSERT\S*\s+(\d+)}mg;
	return;
}

# Counts compact records by type, which pg_waldump can only give as a number.
sub count_records
{
	my ($start) = @_;
	my @types = qw(insert tidy vacuum deduplicate split split_root merge collapse summary);
	my $statistics = wal_statistics($start, '--rmgr=custom213');

	$counts->{"wal_$types[$1]"} += $2
	  while $statistics =~ m{^custom213/UNKNOWN \((\d)0?\)\s+(\d+)}mg;
	return;
}

sub read_counters
{
	@$counts{qw(parallel postponed_checks retired removed reused cleaner_passes cleaner_vacuums)} =
	  split /\|/, sql(
		$primary, q{
		SELECT pg_sequence_last_value('parallel_scans'),
			   pg_sequence_last_value('postponed_checks'), sum(entries_retired),
			   sum(entries_removed), sum(pages_reused), sum(passes), sum(vacuums)
		FROM killidx_activity});
	$counts->{assisted_upserts} = sql($primary, "SELECT pg_sequence_last_value('assisted_upserts')");
	return;
}

sub missing
{
	return grep { !$counts->{$_} } @expected;
}

sub run_round
{
	my ($round, $length) = @_;
	my $format = (qw(generic compact builtin compact builtin))[ $round % 5 ];

	sql($primary, 'CALL trade_formats(' . int(rand 2**31) . ')') if $round % 3 == 0;
	my $start = $primary->lsn('flush');

	# Without feedback, replay must wait for the snapshots that it would harm.
	$lab->configure(
		'killidx.wal_format' => $format,
		hot_standby_feedback => $round % 2 == 0 ? 'on' : 'off');

	$lab->add_clients($primary, 24, $length,
		qw(churn@30 queue@12 hammer@6 compare@46 serializable@4 verify@2 scattered@1 partitions@3));
	$lab->add_clients($primary, 3, $length, 'snapshot');
	$lab->add_clients($primary, 2, $length, qw(vacuum@4 clean));
	$lab->add_clients($primary, 1, $length, $_) for qw(gate census scatter);
	$lab->add_clients($primary, 1, $length, qw(rebuild rebuild_key));
	$lab->add_clients($primary, 4, $length, 'keys');
	$lab->add_clients($standby, 3, $length, qw(compare@20 verify scattered));
	$lab->add_clients($standby, 1, $length, $_) for qw(gate snapshot);

	$counts->{seconds} += $lab->let_clients_work($length, sub { $lab->keep_switching });
	is($lab->finish_clients, '', "round $round: no client met a fault") or return 0;
	is($lab->alarms, '', "round $round: the logs show no fault or leak");
	count_records($start) if $format eq 'compact' && $lab->preloads;
	count_borrowed_records($start) if $format eq 'builtin';
	read_counters();
	catch_up($primary, $standby);
	is(sql($_, 'SELECT * FROM check_hot_keys()'), '0|0', "round $round: hot keys are sound on the " . $_->name)
	  for $lab->nodes;
	return $lab->check_everything("round $round");
}

# A short run on a busy machine goes on until it has produced everything.
my $limit = max($seconds, $PostgreSQL::Test::Utils::timeout_default);
$counts->{seconds} = 0;
for (my $round = 1; $counts->{seconds} < (missing() ? $limit : $seconds); $round++)
{
	my $remaining = $seconds - $counts->{seconds};

	run_round($round, $remaining > 0 ? min($round_seconds, $remaining) : $round) or last;
	last if $lab->told_to_stop;
}

@$counts{qw(levels_min levels_max)} = split /\|/,
  sql($primary, 'SELECT min(levels), max(levels) FROM census');
is(join(' ', missing()), '', 'the load left nothing out') unless $lab->told_to_stop;

$lab->stop;
is($lab->alarms, '', 'nor do they at shutdown');
$lab->report;
done_testing();
