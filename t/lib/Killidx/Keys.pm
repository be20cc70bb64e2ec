# What the tests of assisted keys share.
package Killidx::Keys;

use strict;
use warnings;

use Exporter qw(import);
use Killidx::Test;
use Test::More;

our @EXPORT = qw(hold_horizon watched_session traced finish_traced create_hot_table
  upsert wait_for_event key_is_sound);

# Keeps all versions from now on, as an old snapshot would, but without making
# concurrent builds wait.  Every key then starts out assisted.
sub hold_horizon
{
	my ($node) = @_;

	sql($node, "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'old';"
		  . 'SELECT txid_current();' x 100);
	return;
}

# A session that is told of each assisted step.
sub watched_session
{
	my ($node) = @_;
	my $session = session($node);

	$session->attempt('SET client_min_messages = debug2');
	return $session;
}

# Waits for a watched session, and tells in one line what happened: its output, any
# error, and then "found" for each row that the killidx found and "spared" for each
# duplicate check that it saved.
sub finish_traced
{
	my ($session) = @_;
	my ($output, $messages) = $session->outcome;

	return join ' ', split(/\n/, $output),
	  $messages =~ /^(?:ERROR|WARNING|FATAL): +(.*)/mg,
	  $messages =~ /^DEBUG: +killidx (found|spared)/mg;
}

sub traced
{
	my ($session, $sql) = @_;

	$session->start($sql);
	return finish_traced($session);
}

# The table t, with keys 1 to 3.  No change of n is HOT.  The killidx is the older
# index, so a new row gets its entry there before the key is checked.
sub create_hot_table
{
	my ($node, $key) = @_;

	$key //= 'PRIMARY KEY (k)';
	sql(
		$node, qq{
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (k int, n int);
		CREATE INDEX beside ON t USING killidx (k);
		ALTER TABLE t ADD CONSTRAINT t_key $key;
		CREATE INDEX ON t (n);
		INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)});
	return;
}

sub upsert
{
	my ($key, $target) = @_;

	$target //= '(k)';
	return "INSERT INTO t VALUES ($key, 0)
		ON CONFLICT $target DO UPDATE SET n = t.n + 1 RETURNING *";
}

# Waits until a session is waiting for something, whose name matches a pattern.
sub wait_for_event
{
	my ($session, $pattern) = @_;

	wait_until($session->node,
		"SELECT wait_event ~* '$pattern' FROM pg_stat_activity WHERE pid = " . $session->pid);
	return;
}

# One test: t has no duplicate of k, and its key passes amcheck.
sub key_is_sound
{
	my ($node, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		sql($node, using('seq') . q{
			SELECT count(k) - count(DISTINCT k), bt_index_check('t_key', true) FROM t}),
		'0|', $name);
}

1;
