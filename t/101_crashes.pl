# Kills a busy server at random moments, and checks it and its standby each time.
# Where full-page writes allow it, the crash also tears the indexes' pages
# on each server that it kills.
#
# KILLIDX_KILLS says how often.  KILLIDX_SEED fixes the load, the settings and
# the kinds of kill, though not what is in progress at the moment.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use Killidx::Damage ();
use Killidx::Test;
use Killidx::Torture;

my $kills = $ENV{KILLIDX_KILLS} // 4;
srand($ENV{KILLIDX_SEED} // 1);

my $lab = Killidx::Torture->start(<<'END', 'ledger');
ignore_invalid_pages = off
shared_buffers = 2MB
wal_keep_size = 128MB
restart_after_crash = on
END
my ($primary, $standby) = $lab->nodes;
my $counts = $lab->counts;
my $booked = 100;
my @wal_formats = qw(compact builtin generic);

# Overwrites one half of each page that was written since an LSN.
sub tear_file
{
	my ($path, $redo, $counter) = @_;
	my $bytes = slurp_file($path);

	for my $block (0 .. length($bytes) / 8192 - 1)
	{
		my ($high, $low) = unpack 'LL', substr $bytes, 8192 * $block, 8;

		next if ($high << 32 | $low) <= $redo;
		substr $bytes, 8192 * $block + either(0, 4096), 4096, "\xA5" x 4096;
		$counts->{$counter}++;
	}
	Killidx::Damage::overwrite($path, $bytes);
	return;
}

# Recovery can mend a page only if full-page writes were on from its start.
sub tear_pages
{
	my ($node, @paths) = @_;
	my $counter = $node == $standby ? 'standby_torn_pages' : 'torn_pages';
	my ($control) = run_command([ 'pg_controldata', $node->data_dir ]);
	my ($high, $low) = $control =~ m{REDO location: +(\w+)/(\w+)} or die $control;

	return if $control !~ /full_page_writes: +on/;
	tear_file($_, hex($high) << 32 | hex $low, $counter)
	  for grep { -s } map { $node->data_dir . "/$_" } @paths;
	return;
}

sub kill_servers
{
	my ($paths_to_tear, @nodes) = @_;

	$lab->kill_server($_) for @nodes;
	$lab->dismiss_clients;
	tear_pages($_, @$paths_to_tear) for @nodes;
	$_->start for @nodes;
	return;
}

sub kill_backend
{
	my $offset = -s $primary->logfile;

	$lab->slay(sql($primary, q{
		SELECT pid FROM pg_stat_activity
		WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
		ORDER BY wait_event IS NULL DESC, random() LIMIT 1}));
	$lab->dismiss_clients;
	$lab->await('recovery',
		sub { slurp_file($primary->logfile, $offset) =~ /ready to accept connections/ });
	return;
}

my @crashes = (
	[ primary => sub { kill_servers(@_, $primary) } ],
	[ backend => \&kill_backend ],
	[ both => sub { kill_servers(@_, $primary, $standby) } ]);

sub either
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

# Returns the client that keeps the ledger.
sub start_load
{
	my $forever = 3600;

	$lab->add_clients($primary, 4, $forever, qw(churn@50 queue@20 hammer@5 compare@25 partitions@3));
	$lab->add_clients($primary, 1, $forever, $_)
	  for either(qw(snapshot vacuum vacuum)), either(qw(checkpoint snapshot rebuild));
	$lab->add_clients($standby, 1, $forever, 'compare') if rand() < 0.5;
	$lab->keep_switching if rand() < 0.3;
	return $lab->add_psql($primary, 'book');
}

# The one commit that was in flight may have made it too.
sub check_ledger
{
	my ($label, $acknowledged) = @_;

	$booked = sql($primary, 'SELECT audit()');
	return ok($booked == $acknowledged || $booked == $acknowledged + 1,
		"$label: the ledger has $booked, and $acknowledged was acknowledged")
	  && is(sql($standby, 'SELECT audit()'), $booked, "$label: so has the standby's");
}

sub drop_unfinished_indexes
{
	return sql(
		$primary, q{
		SELECT 'DROP INDEX ' || indexrelid::regclass FROM pg_index
		WHERE indrelid = 'rebuilt'::regclass AND indexrelid <> 'rebuilt_index'::regclass \gexec});
}

# Without full-page writes, a restarted standby of PostgreSQL 18.6 can panic over
# a page of a visibility map that was later truncated.  ignore_invalid_pages
# turns that into a warning, which still fails the trial for any other page.
sub ignore_invalid_pages
{
	my ($value) = @_;
	return $standby->adjust_conf('postgresql.conf', 'ignore_invalid_pages', $value);
}

# Sees to it that no later recovery replays WAL without full-page images.
sub return_to_full_pages
{
	my ($was_ignoring) = @_;

	$lab->configure(full_page_writes => 'on');
	sql($primary, 'CHECKPOINT');
	catch_up($primary, $standby);
	sql($standby, 'CHECKPOINT');
	return if !$was_ignoring;
	ignore_invalid_pages('off');
	$standby->restart;
	return;
}

sub crash_and_check
{
	my ($number) = @_;
	my ($victim, $crash) = @{ $crashes[ $number % @crashes ] };
	my $label = "kill $number ($victim)";
	my $format = either(@wal_formats);
	my $full_pages = $number < 4 ? 'on' : either(qw(on on on off));
	my $ignoring = $full_pages eq 'off' && $victim eq 'both';

	sql($primary, 'CALL trade_formats(' . int(rand 2**31) . ')') if $number % 20 == 0;

	# Without full-page writes, replay meets pages that are ahead of it.
	$lab->configure(
		'killidx.wal_format' => $format,
		full_page_writes => $full_pages,
		hot_standby_feedback => either(qw(on off)),
		synchronous_commit => either(qw(on off)));
	my $clerk = start_load();
	$lab->await('the load', sub { !$lab->is_running($clerk) || $clerk->{output} });
	sleep 0.1 + rand 0.4;
	if (rand() < 0.3)
	{
		$lab->configure('killidx.wal_format' => either(grep { $_ ne $format } @wal_formats));
		$format = 'switched';
	}
	sleep rand 0.4;
	my ($passes, @paths) = split ' ', sql(
		$primary, q{
		SELECT coalesce(sum(passes), 0) || ' ' || string_agg(pg_relation_filepath(index), ' ')
		FROM killidx_activity});
	$counts->{kills_with_cleaner} += $passes > 0;
	ignore_invalid_pages('on') if $ignoring;
	$crash->($full_pages eq 'on' ? \@paths : []);
	$counts->{$_}++ for 'kills', "kills_of_$victim", "wal_$format";

	my @acknowledged = split ' ', $clerk->{output};
	$counts->{acknowledged} += @acknowledged;
	drop_unfinished_indexes();
	return_to_full_pages($ignoring) if $full_pages eq 'off';
	catch_up($primary, $standby);
	return check_ledger($label, $acknowledged[-1] // $booked)
	  && $lab->check_everything($label)
	  && is($lab->alarms(invalid_pages => $ignoring), '', "$label: the logs show no fault");
}

sub has_torn_both
{
	return $counts->{torn_pages} && $counts->{standby_torn_pages};
}

# On a busy machine, the first kills may come before any index page is written.
my $start = time;
for (my $number = 1; $number <= $kills || !has_torn_both() && $number < 50; $number++)
{
	last if !crash_and_check($number) || $lab->told_to_stop;
}
$counts->{seconds} = time - $start;
ok(has_torn_both(), 'pages were torn on both servers') unless $lab->told_to_stop;

$lab->stop;
$lab->report;
done_testing();
