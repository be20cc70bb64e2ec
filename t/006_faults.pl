# An error or a cancellation at any step of any change leaves a valid index, and
# long loops notice a cancellation.
use strict;
use warnings;

use Killidx::Churn;
use Killidx::Test;
use Test::More;

my $node = start_node('node', preload => 1);
my $db;

my $VERIFY = "SELECT killidx_verify('i', true);";
my $FILL = add_rows(1, 24);
my $DELETE = 'DELETE FROM t WHERE k::integer > 1;';
my $SCAN = "SELECT count(*) FROM t WHERE k >= '';";
my $HOLD = "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'holder';";
my @CHANGE = qw(change-before-commit change-after-commit);

# A page holds four keys, so these few rows make three levels.
my @scenarios = (
	{
		name => 'splits',
		statement => 'INSERT INTO t SELECT wide(n * 7 % 16) FROM generate_series(1, 16) n;',
		points => [
			@CHANGE, qw(split-begin allocate-before-extend allocate-after
			  split-before-commit insert-before-retry)
		]
	},
	{
		name => 'splits into free pages',
		setup => $FILL . $DELETE . $SCAN x 2,
		statement => add_rows(2, 16),
		points => [qw(allocate-after split-before-commit)]
	},
	{
		name => 'removal and merges',
		setup => $FILL . $DELETE,
		statement => $SCAN,
		points => [
			@CHANGE, qw(scan-before-tidy tidy-before-commit merge-begin
			  merge-before-commit)
		]
	},
	{
		name => 'VACUUM',
		setup => $FILL . $DELETE,
		statement => 'VACUUM t;',
		points => [qw(change-after-commit vacuum-before-block merge-before-commit)]
	},
	{
		name => 'a build',
		setup => $FILL,
		statement => 'REINDEX INDEX i;',
		points => [qw(build-scan build-sort build-page build-done)]
	},
	{
		name => 'summaries',
		held => 1,
		setup => $FILL . $DELETE,
		statement => $SCAN,
		points => [ @CHANGE, 'summarise-begin' ]
	},
	{
		name => 'inserts among summaries',
		held => 1,
		setup => $FILL . $DELETE . $SCAN x 3,
		statement => add_rows(12, 13),
		points => [@CHANGE]
	});

sub arm
{
	my ($point, $passes, $action) = @_;
	return qq{
		SET killidx.stop_action = $action; SET killidx.stop_after = $passes;
		SET killidx.stop_at = '$point';};
}

# Returns the statement's error, and what went wrong in verifying the index
# afterwards or in doing the work again.
sub inject
{
	my ($scenario, @fault) = @_;

	sql($db, 'TRUNCATE t;' . ($scenario->{setup} // '') . arm(@fault));
	my (undef, $error) = $db->attempt($scenario->{statement});
	my (undef, $damage) = $db->attempt(
		"RESET killidx.stop_at; $VERIFY $scenario->{statement} $VERIFY");
	return ($error, $damage);
}

# Fails at each passing of the point in turn.  A cancellation is noticed a little
# later, or not at all if the statement ends first.
sub sweep
{
	my ($format, $scenario, $point) = @_;
	my $passes = 0;
	my @problems;

	for (;; $passes++)
	{
		my ($error, $damage) = inject($scenario, $point, $passes, 'error');

		last if $error eq '';
		push @problems, "error $passes: $error $damage"
		  if $damage ne '' || $error !~ /\AERROR:  injected failure[^\n]*(\nCONTEXT.*)?\z/;

		($error, $damage) = inject($scenario, $point, $passes, 'cancel');
		push @problems, "cancel $passes: $error $damage"
		  if $damage ne '' || $error !~ /\A(ERROR:  canceling statement|\z)/;
	}
	push @problems, 'never reached' if $passes == 0;
	is_deeply(\@problems, [], "$format, $scenario->{name}: $passes times at $point");
	return;
}

for my $format (qw(builtin compact))
{
	set_setting($node, 'killidx.wal_format', $format);
	$db = session($node);
	create_wide_table($db, width => 1600);
	sql($db, using('index'));
	for my $scenario (@scenarios)
	{
		sql($db, $HOLD) if $scenario->{held};
		sweep($format, $scenario, $_) for @{ $scenario->{points} };
		sql($db, "ROLLBACK PREPARED 'holder'") if $scenario->{held};
	}
}

# These loops would run through a million entries without returning a row.
sql(
	$db, q{
	CREATE TABLE n AS SELECT generate_series(1, 1000000) k;
	CREATE INDEX ni ON n USING killidx (k)});

sub is_cancelled
{
	my ($name, $statement, @point) = @_;
	my $timeout = "SET statement_timeout = '10ms'; $statement";

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like((session($node)->attempt(using('index') . $timeout))[1],
		qr/statement timeout/, "$name obeys a timeout");
	like(($db->attempt(arm(@point, 'cancel') . $statement))[1],
		qr/canceling statement/, "$name is cancelled");
	return;
}

my $start = sql($db, 'SELECT pg_current_wal_insert_lsn()');
is_cancelled('a build', 'REINDEX INDEX ni', 'build-page', 5);
cmp_ok(sql($db, "SELECT pg_current_wal_insert_lsn() - '$start'"),
	'<', 2_000_000, 'the build stops early');

sql($db, 'DELETE FROM n');
is_cancelled('a scan', 'SELECT k FROM n ORDER BY k', 'scan-before-leaf', 100);
my $entries = stat_of($db, 'ni', 'entries');
cmp_ok($entries, '>', 500_000, 'the scan stops early');

is_cancelled('VACUUM', 'VACUUM n', 'vacuum-before-block', 5);
cmp_ok(stat_of($db, 'ni', 'entries'), '>', $entries - 10_000, 'VACUUM stops early');
verifies($db, 'ni', 'the index verifies');

done_testing();
