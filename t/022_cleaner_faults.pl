# Whatever goes wrong for the cleaner only delays it.
use strict;
use warnings;

use Killidx::Cleaner;
use Killidx::Test;
use Test::More;

# There is a slot for the launcher and one more, and little room for work.
my $node = start_cleaning_node('faults', <<~'CONF');
	killidx.cleaner_memory = 32kB
	max_locks_per_transaction = 256
	max_logical_replication_workers = 0
	max_worker_processes = 2
	CONF
my $db = session($node);

# This comparison fails in the cleaner on request, and says who ran it.
sql($db, q{
	CREATE ROLE keeper;
	CREATE TABLE trouble AS SELECT false AS wanted;
	GRANT SELECT ON trouble TO keeper;
	CREATE FUNCTION compare(a int, b int) RETURNS int LANGUAGE plpgsql AS $$
	BEGIN
		IF current_setting('application_name') = '' AND (TABLE public.trouble) THEN
			RAISE 'compared by % with path %', current_user, current_setting('search_path');
		END IF;
		RETURN btint4cmp(a, b);
	END $$;
	CREATE OPERATOR CLASS touchy_ops FOR TYPE int USING killidx AS
		OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
		FUNCTION 1 (int, int) compare(int, int);
	CREATE TABLE touchy AS SELECT generate_series(1, 2000) AS id;
	CREATE INDEX ON touchy USING killidx (id touchy_ops);
	ALTER TABLE touchy OWNER TO keeper;
	UPDATE trouble SET wanted = true;
	DELETE FROM touchy WHERE id + 0 = 7});
make_table($db, 'plain', 5000);
sql($db, 'DELETE FROM plain WHERE id % 7 = 0');
gets_clean($db, 'plain', 'an error on one table does not stop the others');
$node->wait_for_log(qr/killidx cleaning of table public\.touchy/);
like(complaints($node), qr/compared by keeper with path pg_catalog, pg_temp/,
	'comparisons run as the owner of the table');
sql($db, 'UPDATE trouble SET wanted = false');
gets_clean($db, 'touchy', 'the table is tried again');

my $standby = start_standby($node, 'standby');
my (undef, $error) = session($standby)->attempt("SELECT killidx_clean('plain')");
like($error, qr/cannot clean a table during recovery/, 'a standby does not clean');
$standby->promote;
sql($standby, using('seq') . 'DELETE FROM plain WHERE id % 7 = 3');
gets_clean($standby, 'plain', 'the cleaner starts after a promotion');
$standby->stop;

# A parallel query takes the only slot.
wait_for_rest($db);
my $hog = session($node);
$hog->start(q{
	SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
	SET parallel_leader_participation = off;
	SELECT count(*) FROM touchy WHERE pg_sleep(1000 + id * 0) IS NULL});
wait_until($db, "SELECT count(*) = 1 FROM pg_stat_activity
	WHERE backend_type = 'parallel worker'");
sql($db, using('seq') . 'DELETE FROM plain WHERE id % 7 = 1; SELECT pg_sleep(1.5)');
cmp_ok(sql($db, leftovers('plain')), '>', 0, 'without a slot nothing is cleaned');
sql($db, 'SELECT pg_cancel_backend(' . $hog->pid . ')');
$hog->outcome;
gets_clean($db, 'plain', 'until one is free');

# A worker whose work waits for a snapshot gives up the slot to another database.
sql($db, 'CREATE DATABASE other');
my $other = session($node, 'other');
sql($other, 'CREATE EXTENSION killidx');
make_table($other, 'theirs', 5000);
sql($hog, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($db, 'DELETE FROM plain WHERE id % 7 = 2');
wait_until($db, activity_of('plain', 'min(entries_retired) > 0'));
sql($other, 'DELETE FROM theirs WHERE id % 7 = 0');
gets_clean($other, 'theirs', 'databases take turns');
sql($hog, 'COMMIT');
gets_clean($db, 'plain', 'and waiting work outlasts its worker');

set_setting($node, 'killidx.cleaner_share', 1);
make_table($db, 'busy', 150000);
sql($db, 'DELETE FROM busy WHERE id % 3 = 0');
my $busy = workers_where("state = 'active' AND query LIKE '%busy'");
wait_until($db, "SELECT count(pg_cancel_backend(pid)) = 1 $busy");
wait_until($db, "SELECT count(*) = 0 $busy");
wait_until($db, "SELECT count(pg_terminate_backend(pid)) = 1 $busy");
sql($db, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE backend_type = 'killidx launcher'");
cmp_ok(sql($db, leftovers('busy')), '>', 0, 'workers and the launcher are ended in mid-pass');
set_setting($node, 'killidx.cleaner_share', 100);
gets_clean($db, 'busy', 'their successors finish the work');

# Each rollback reports blocks of four relations.  There is room for the tables, but
# not for all those blocks.
set_setting($node, 'killidx.cleaner', 'off');
my @tables = map { "small_$_" } 1 .. 30;
make_table($db, $_, 100) for @tables;
sql($db, "BEGIN; INSERT INTO $_ VALUES (0, 0); ROLLBACK") for @tables;
set_setting($node, 'killidx.cleaner', 'on');
gets_clean($db, $tables[$_], 'with no room for blocks, tables are searched') for 0, -1;

# These are more tables than the queue has room for.
sql($db, q{
	CREATE TABLE parted (id int) PARTITION BY RANGE (id);
	SELECT format('CREATE TABLE part_%s PARTITION OF parted FOR VALUES FROM (%s) TO (%s)',
				  n, 2 * n, 2 * n + 2) FROM generate_series(0, 999) n \gexec
	CREATE INDEX ON parted USING killidx (id);
	INSERT INTO parted SELECT generate_series(0, 1999);
	BEGIN;
	DELETE FROM parted WHERE id % 2 = 0;
	DELETE FROM busy WHERE id % 3 = 1;
	COMMIT});
wait_until($db, q{
	SELECT sum(entries) = 1000 FROM pg_sleep(1), killidx_activity, killidx_stats(index)
	WHERE table_name::text LIKE 'part\_%'});
gets_clean($db, 'busy', 'with a full queue and 1,000 partitions, all is cleaned');

done_testing();
