# The statements of docs/counters.md do what it says, and a table keeps a key
# whatever fails.
use strict;
use warnings;

use Killidx::Keys;
use Killidx::Manual;
use Killidx::Test;
use Test::More;

my $node = start_node('node', conf => 'client_min_messages = error');
my $old = session($node);

my $RESTORE = example('counters', 'Restoring a key that was replaced');
my $UPSERT = 'INSERT INTO counters VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 7 RETURNING n';
my $DEFINITION = q{
	SELECT regexp_replace(pg_get_indexdef(indexrelid), 'INDEX \S+', 'INDEX') d, indisprimary, relreplident
	FROM pg_index JOIN pg_class t ON t.oid = indrelid
	WHERE indrelid = 'counters'::regclass AND indisvalid ORDER BY d};

# What release 1.1 advised.
my %REPLACEMENTS = (
	exclusion => q{
		ALTER TABLE counters ADD CONSTRAINT counters_id EXCLUDE USING killidx (id WITH =),
			ALTER id SET NOT NULL, REPLICA IDENTITY FULL, DROP CONSTRAINT counters_pkey},
	unique => q{
		CREATE UNIQUE INDEX counters_id ON counters USING killidx (id);
		ALTER TABLE counters ALTER id SET NOT NULL,
			REPLICA IDENTITY USING INDEX counters_id, DROP CONSTRAINT counters_pkey});
delete $REPLACEMENTS{unique} if $node->pg_version < 18;

sub create_counters
{
	my ($more) = @_;

	sql($node,
		    'DROP TABLE IF EXISTS counters;'
		  . example('counters', 'Hot rows')
		  . "INSERT INTO counters SELECT generate_series(1, 300); $more");
	return;
}

# Runs statements as psql does by default, going on after an error.
sub run_regardless
{
	my ($sql) = @_;
	my (undef, undef, $errors) = $node->psql('postgres', $sql, on_error_stop => 0);

	return $errors;
}

create_counters(example('counters', 'The cure'));
my $advised = sql($node, $DEFINITION);
sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($node, 'UPDATE counters SET n = n + 1;' x 100);
like(traced(watched_session($node), $UPSERT), qr/^7 found/, 'the advised index assists the key');
is(sql($old, 'SELECT n FROM counters WHERE id = 1; COMMIT'), 0, 'the old snapshot keeps its version');

for my $name (sort keys %REPLACEMENTS)
{
	create_counters($REPLACEMENTS{$name});
	my $replaced = sql($node, $DEFINITION);
	like(run_regardless('INSERT INTO counters VALUES (1)'), qr/counters_id/, "$name: refuses a duplicate");

	# An open transaction makes the concurrent builds time out.
	sql($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	like(run_regardless("SET lock_timeout = 10; $RESTORE"),
		qr/lock timeout.*invalid index/s, "$name: restoring the key can fail");
	sql($old, 'COMMIT');
	is(sql($node, $DEFINITION), $replaced, "$name: and the replacement stays");

	sql($node, 'DROP INDEX counters_pkey, counters_beside');
	is(run_regardless($RESTORE), '', "$name: a second attempt succeeds");
	is(sql($node, $DEFINITION), $advised, "$name: and leaves the table as advised");
}

done_testing();
