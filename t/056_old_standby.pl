# Standbys should be upgraded first.  One that still runs release 1.0 must serve
# indexes of format 1, refuse those of format 2, and lose nothing by the mistake.
use strict;
use warnings;

use Killidx::Release;
use Killidx::Test;
use Killidx::Wal;
use PostgreSQL::Test::Utils;
use Test::More;

my $release = build_release('1.0');

# With no page images, the standby has to replay each edit.
my $primary = start_wal_node(
	'primary',
	preload => 1,
	conf => "full_page_writes = off\nwal_keep_size = 1GB");
create_release_objects($primary, 'postgres', '1.0');
my $standby = start_standby($primary, 'standby', conf => library_setting($release));
is(sql($standby, "SELECT enumvals FROM pg_settings WHERE name = 'killidx.wal_format'"),
	'{compact,generic}', 'the standby runs the library of 1.0');

sub change_with
{
	my ($wal_format) = @_;

	set_setting($primary, 'killidx.wal_format', $wal_format);
	change_tables(session($primary));
	return;
}

sub has_primary_pages
{
	my ($name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	catch_up($primary, $standby);
	return has_pages($standby, pages_of($primary, index_names()), "$name: same pages");
}

create_tables(session($primary), 1);
change_with($_) for qw(compact builtin compact);
has_primary_pages('format 1');
all_verify($standby, 'format 1');

set_setting($primary, 'killidx.wal_format', 'builtin');
create_tables(session($primary), 2);
change_tables(session($primary));
has_primary_pages('format 2, builtin');
like(
	(session($standby)->attempt(using('index') . 'SELECT n FROM numbers WHERE k = 2'))[1],
	qr/unknown killidx format version 2/,
	'the standby refuses to read format 2');

my $log_start = -s $standby->logfile;
change_with('compact');
$standby->wait_for_log(qr/database system is shut down/, $log_start);
like(
	slurp_file($standby->logfile, $log_start),
	qr/FATAL:  unknown killidx page edit.*HINT:  Install the killidx release/s,
	'replay stops at a compact edit of format 2');

$standby->stop('immediate', fail_ok => 1);
$standby->append_conf('postgresql.conf', library_setting(undef));
$standby->start;
has_primary_pages('after the upgrade');
all_verify($standby, 'after the upgrade');

done_testing();
