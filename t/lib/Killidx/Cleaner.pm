# What the tests of the background cleaner share.  None of it scans an index,
# since that would clean too.
package Killidx::Cleaner;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use Killidx::Test;
use Test::More;

our @EXPORT = qw(start_cleaning_node start_vacuuming_node make_table gets_clean
  leftovers activity_of vacuums_of dead_line_pointers blocks_read workers_where
  wait_for_rest wait_for_vacuums vacuum_of pages_of complaints);

# Starts a primary whose cleaner runs flat out, with more settings.
sub start_cleaning_node
{
	my ($name, $conf) = @_;
	return start_node(
		$name,
		preload => 1,
		conf => "killidx.cleaner = on\nkillidx.cleaner_share = 100\n$conf");
}

# Likewise, and the cleaner may run VACUUM.  Autovacuum is on, but never wakes.
sub start_vacuuming_node
{
	my ($name, $conf) = @_;
	return start_cleaning_node($name, "autovacuum = on\nautovacuum_naptime = 1d\n$conf");
}

# A table with a plain, a partial and an expression index.
sub make_table
{
	my ($db, $table, $rows, $kind) = @_;

	$kind //= '';
	sql($db, qq{
		CREATE $kind TABLE $table (id int, score int);
		INSERT INTO $table SELECT n, hashint4(n) / 2 FROM generate_series(1, $rows) n;
		CREATE INDEX ${table}_plain ON $table USING killidx (id);
		CREATE INDEX ${table}_partial ON $table USING killidx (score) WHERE id % 2 = 0;
		CREATE INDEX ${table}_expression ON $table USING killidx ((id + score))});
	return;
}

# A query for how many more entries than rows a table's indexes have.
sub leftovers
{
	my ($table) = @_;
	return qq{
		SELECT sum(entries - CASE WHEN indpred IS NULL THEN whole ELSE even END)
		FROM killidx_activity JOIN pg_index ON indexrelid = index,
			 killidx_stats(index),
			 (SELECT count(*) AS whole, count(*) FILTER (WHERE id % 2 = 0) AS even
			  FROM (SELECT * FROM $table TABLESAMPLE system (100)) t) counted
		WHERE table_name = '$table'::regclass};
}

# One test: the table's indexes come to have an entry for each row and no other.
sub gets_clean
{
	my ($db, $table, $name) = @_;
	my $error = eval {
		wait_until($db, 'SELECT (' . leftovers($table) . ') = 0 FROM pg_sleep(0.05)');
		sql($db, qq{SELECT killidx_verify(index, true) FROM killidx_activity
			WHERE table_name = '$table'::regclass});
		'';
	} // $@;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($error, '', $name);
}

# A query for an aggregate over a table's rows of killidx_activity.
sub activity_of
{
	my ($table, $expression) = @_;
	return "SELECT $expression FROM killidx_activity
		WHERE table_name = '$table'::regclass";
}

# A query for how often the cleaner has vacuumed a table.
sub vacuums_of
{
	my ($table) = @_;
	return '(' . activity_of($table, 'max(vacuums)') . ')';
}

sub wait_for_vacuums
{
	my ($db, $table, $count) = @_;
	return wait_until($db, 'SELECT ' . vacuums_of($table) . " >= $count");
}

# The end of a query for the worker that is vacuuming a table.
sub vacuum_of
{
	my ($table) = @_;
	return workers_where("query = 'killidx: VACUUM public.$table' AND state = 'active'");
}

sub pages_of
{
	my ($db, $table) = @_;
	return sql($db, "SELECT pg_relation_size('$table') / 8192");
}

# Counts a table's dead line pointers, by a VACUUM that frees none.
sub dead_line_pointers
{
	my ($session, $table) = @_;
	my (undef, $report) = $session->attempt("VACUUM (VERBOSE, INDEX_CLEANUP off) $table");
	my ($count) = $report =~ /(?:had|have) (\d+) dead item identifiers/
	  or croak "unexpected report: $report";

	return $count;
}

# How many blocks of a table and of its indexes anybody has asked for.
sub blocks_read
{
	my ($session, $table) = @_;

	sql($session, 'SELECT pg_stat_force_next_flush()');
	return sql($session, qq{
		SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read
		FROM pg_statio_user_tables WHERE relname = '$table'});
}

# The end of a query for the workers that meet a condition.
sub workers_where
{
	my ($condition) = @_;
	return "FROM pg_stat_activity
		WHERE backend_type = 'killidx cleaner' AND $condition";
}

# Waits until no worker runs.  One starts a second after a report, and stays for
# as long as a VACUUM may follow.
sub wait_for_rest
{
	my ($db) = @_;

	sql($db, 'SELECT pg_sleep(1.3)');
	return wait_until($db, 'SELECT count(*) = 0 ' . workers_where('true'));
}

# The lines of the server's log that tell of trouble.  A shutdown terminates workers.
sub complaints
{
	my ($node) = @_;
	return join "\n",
	  grep { !/"killidx cleaner" (?:due to administrator command|.* exit code 1$)/ }
	  grep { /WARNING|ERROR|FATAL|PANIC|"killidx cleaner"/ } split /\n/,
	  PostgreSQL::Test::Utils::slurp_file($node->logfile);
}

1;
