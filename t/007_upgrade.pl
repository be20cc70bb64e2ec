# Indexes survive a dump and restore, and pg_upgrade keeps their files.  The old
# cluster is of this version too, unless KILLIDX_OLD_BINDIR names the programs of
# an earlier one that has killidx installed.
use strict;
use warnings;

use File::Basename qw(dirname);
use Killidx::Churn;
use Killidx::Test;
use Killidx::Wal;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my %init = (extra => [qw(--data-checksums --no-locale --encoding=UTF8)]);
my $old_bindir = $ENV{KILLIDX_OLD_BINDIR};
my $old = start_node(
	'old',
	preload => 1,
	init => \%init,
	install_path => $old_bindir && dirname($old_bindir));
my $new = PostgreSQL::Test::Cluster->new('new');

note 'upgrading from ', $old->pg_version, ' to ', $new->pg_version;
$new->init(%init);
$new->append_conf('postgresql.conf', "autovacuum = off\nmax_prepared_transactions = 1");

# A second database has the extension in a schema that is on no search path.
my $DEFINITIONS = q{
	SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1};

sql($old, 'CREATE DATABASE shop');
my $definitions = $old->safe_psql(
	'shop', qq{
	CREATE SCHEMA "Odd schema";
	CREATE EXTENSION killidx SCHEMA "Odd schema";
	CREATE TYPE state AS ENUM ('new', 'done');
	CREATE TABLE jobs (id bigint, state state, queue varchar, at timestamptz);
	INSERT INTO jobs SELECT n, 'new', 'q' || n % 7, now() FROM generate_series(1, 2000) n;
	CREATE UNIQUE INDEX ON jobs USING killidx (id) INCLUDE (at);
	CREATE INDEX ON jobs USING killidx (state, queue DESC NULLS LAST, at)
		WITH (fillfactor = 70) WHERE state <> 'done';
	CREATE INDEX ON jobs USING killidx (lower(queue) text_pattern_ops);
	CREATE TABLE parts (id integer) PARTITION BY HASH (id);
	CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX ON parts USING killidx (id);
	CREATE TABLE seats (id integer, EXCLUDE USING killidx (id WITH =));
	$DEFINITIONS});

sub has_shop
{
	my ($database, $name) = @_;
	my $db = session($new, $database);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(sql($db, $DEFINITIONS), $definitions, "$name: same definitions");
	is( sql(
			$db, q{
			SELECT count("Odd schema".killidx_verify(c.oid, true))
			FROM pg_class c JOIN pg_am a ON a.oid = relam
			WHERE amname = 'killidx' AND relkind = 'i'}),
		5,
		"$name: all verify");
	index_agrees($db, 'SELECT id FROM jobs WHERE id > 70 ORDER BY id', "$name: usable");
	return;
}

# The first has dead and retired marks, summaries, posting lists and free pages.
my @rounds = rounds();
create_wide_table($old);
sql($old, $_->{sql}) for splice @rounds, 0, 6;
sql($old,
	"ROLLBACK PREPARED 'old'; SET killidx.reclaim = off;"
	  . using('index')
	  . 'SELECT count(*) FROM t WHERE k < wide(380)');
is(stat_of($old, 'i', 'least(dead_entries, retired_entries, free_pages) > 0'),
	't', 'the old index has marks and free pages');

# Indexes of format 1 must keep their format and marks, and take changes afterwards.
my $setup = session($old);
create_tables($setup, 1);
sql($setup,
		'SET killidx.reclaim = off; DELETE FROM lists WHERE n % 2 = 0;'
	  . using('index')
	  . 'SELECT count(n) FROM lists WHERE k IS NOT NULL;' x 2);
is(stat_of($setup, 'lists_k', 'dead_entries > 0'), 't', 'an index of format 1 has marks');
sql($setup, 'CREATE EXTENSION pageinspect');
my $pages = pages_of($setup, 'i', index_names());
$setup->quit;

my $shape = stat_of($old, 'i', '*');
$old_bindir ||= $old->config_data('--bindir');

# PostgreSQL 15.20 gives every column an option, pg_attver, that 18.6 rejects.
$old->safe_psql($_, 'UPDATE pg_attribute SET attoptions = NULL WHERE attrelid >= 16384')
  for qw(postgres shop);
$old->stop;

chdir $new->basedir or die "cannot enter the node's folder: $!";
command_ok(
	[
		'pg_upgrade', '--no-sync',
		'--old-bindir' => $old_bindir,
		'--old-datadir' => $old->data_dir,
		'--old-port' => $old->port,
		'--new-bindir' => $new->config_data('--bindir'),
		'--new-datadir' => $new->data_dir,
		'--new-port' => $new->port,
		'--socketdir' => $new->host
	],
	'pg_upgrade');
$new->start;

my $db = session($new);
is(stat_of($db, 'i', '*'), $shape, 'the index was not rebuilt');
is_deeply(pages_of($db, 'i', index_names()), $pages, 'indexes of both formats kept their pages');
is_sound($db, 'upgraded');

# The remaining rounds begin by ending this transaction.
sql($db, "BEGIN; PREPARE TRANSACTION 'old'");
for my $round (@rounds)
{
	sql($db, $round->{sql});
	is_sound($db, "upgraded, $round->{name}");
}
has_shop('shop', 'upgraded');

change_tables($db);
is(sql($db, "SELECT killidx_format('$_')"), 1, "$_ still has format 1") for index_names();
all_verify($db, 'upgraded, format 1');

sql($db, 'CREATE DATABASE restored');
$new->command_ok([qw(pg_dump --format=custom --file=shop.dump shop)], 'pg_dump');
$new->command_ok([qw(pg_restore --exit-on-error --dbname=restored shop.dump)],
	'pg_restore');
has_shop('restored', 'restored');

done_testing();
