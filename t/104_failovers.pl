# Promotes the standby under load, and rewinds the old primary from the new one,
# which is under load too.  Then checks both, and does it again the other way.
#
# KILLIDX_FAILOVERS says how often.  KILLIDX_SEED fixes the load and the settings.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use Killidx::Damage ();
use Killidx::Test;
use Killidx::Torture;

my $failovers = $ENV{KILLIDX_FAILOVERS} // 1;
srand($ENV{KILLIDX_SEED} // 1);

my $lab = Killidx::Torture->start("shared_buffers = 2MB\nwal_keep_size = 256MB", 'ledger');
my $counts = $lab->counts;

sub await_commits
{
	my ($clerk) = @_;
	my $enough = length($clerk->{output}) + 100;

	$lab->await('the load', sub { !$lab->is_running($clerk) || length $clerk->{output} > $enough });
	sleep rand 0.5;
	return;
}

# Returns the client that keeps the ledger, once it is at work.
sub start_load
{
	my ($node) = @_;

	$lab->add_clients($node, 4, 3600, qw(churn@50 queue@20 hammer@5 compare@25));
	$lab->add_clients($node, 1, 3600, $_) for qw(snapshot vacuum);
	my $clerk = $lab->add_psql($node, 'book');
	await_commits($clerk);
	return $clerk;
}

# Readers on the standby live through its promotion.  The old primary goes on
# for a while, so that it has changes to lose.
sub fail_over
{
	my ($old, $new) = $lab->nodes;

	# pg_rewind needs the WAL since the last checkpoint that both servers have.
	sql($old, 'CHECKPOINT');
	catch_up($old, $new);
	$lab->add_clients($new, 2, 3600, qw(compare snapshot));
	my $clerk = start_load($old);
	$new->promote;
	$new->adjust_conf('postgresql.conf', 'lock_timeout', 0);
	$new->reload;
	await_commits($clerk);
	$lab->kill_server($old);
	$lab->dismiss_clients;
	return $lab->swap_roles;
}

# pg_rewind copies the source's settings, so the target's are put back.
sub rewind
{
	my ($target, $source, $label) = @_;
	my $file = $target->data_dir . '/postgresql.conf';
	my $settings = slurp_file($file) =~ s/^(?:primary_conninfo|lock_timeout).*\n//mgr;

	my $rewound = run_log(
		[   'pg_rewind', '--no-sync',
			'--source-server' => $source->connstr('postgres'),
			'--target-pgdata' => $target->data_dir
		]);
	ok($rewound, "$label: pg_rewind") or return 0;
	Killidx::Damage::overwrite($file, "$settings\nlock_timeout = 10s\n");
	$target->enable_streaming($source);
	$target->start;
	return 1;
}

sub fail_over_and_check
{
	my ($number) = @_;
	my $label = "failover $number";

	$lab->configure('killidx.wal_format' => (qw(generic builtin compact))[ $number % 3 ]);
	my ($primary, $standby) = fail_over();

	# pg_rewind learns of the new timeline from a checkpoint.
	sql($primary, 'CHECKPOINT');
	my $clerk = start_load($primary);
	rewind($standby, $primary, $label) or return 0;
	$clerk->{harness}->signal('KILL') if $lab->is_running($clerk);
	$lab->dismiss_clients;
	wait_until($primary, "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'");
	catch_up($primary, $standby);
	$counts->{failovers}++;
	return is(sql($standby, 'SELECT audit()'), sql($primary, 'SELECT audit()'),
		"$label: the ledgers agree")
	  && $lab->check_everything($label)
	  && is($lab->alarms, '', "$label: the logs show no fault");
}

for my $number (1 .. $failovers)
{
	last if !fail_over_and_check($number) || $lab->told_to_stop;
}

is($counts->{failovers}, $failovers, 'every failover was checked') unless $lab->told_to_stop;
$lab->stop;
$lab->report;
done_testing();
