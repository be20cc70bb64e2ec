package Bench::Harness;

# What a workload works with: a server, data, the two sides, and its results.
#
# A side is an index method under a name of its own, so that a method can also
# be compared with itself.  The first side is the baseline.

use strict;
use warnings;

use List::Util qw(max min pairmap);

use Bench::Query;
use Bench::Server;
use Bench::Util qw(project_path);

my %SCALE_OF = (large => 10, instructions => 0.1);

# Nothing in the background, and no waiting for the disk: see docs/benchmarks.md.
my %TUNING = (
	autovacuum => 'off',
	checkpoint_timeout => '1h',
	fsync => 'off',
	log_checkpoints => 'off',
	max_connections => 120,
	max_parallel_maintenance_workers => 0,
	max_parallel_workers_per_gather => 0,
	max_wal_size => '16GB',
	shared_buffers => '2GB',
	synchronous_commit => 'off',
	wal_keep_size => '1GB'
);

# %options holds methods, rounds, seconds, scale, and perhaps hold and settings.
sub new
{
	my ($class, %options) = @_;
	my @sides =
	  map {
		{ number => $_, name => "side$_", method => $options{methods}[$_] }
	  } 0, 1;
	return bless { options => \%options, sides => \@sides }, $class;
}

sub option
{
	my ($self, $name) = @_;
	return $self->{options}{$name};
}

sub is_config
{
	my ($self, $config) = @_;
	return $self->{config} eq $config;
}

sub sides
{
	my ($self) = @_;
	return @{ $self->{sides} };
}

sub server
{
	my ($self) = @_;
	return $self->{server};
}

sub db
{
	my ($self) = @_;
	return $self->{server}->db;
}

sub scaled
{
	my ($self, $count) = @_;
	my $scale = $self->option('scale') * ($SCALE_OF{ $self->{config} } // 1);
	return max(1, int($count * $scale + 0.5));
}

# The number of rounds for a workload that can afford $share of the usual.
sub rounds
{
	my ($self, $share) = @_;
	return max(1, int($self->option('rounds') * ($share // 1) + 0.5));
}

# The same for a workload whose rounds take longer as its table grows.
sub bulk_rounds
{
	my ($self, $share) = @_;
	return $self->rounds(min($share // 1, $self->is_config('large') ? 0.4 : 1));
}

sub progress
{
	my ($self, $text) = @_;
	print $text;
	return;
}

# Runs a job and returns its rows and its timeline, if it has one.  After a
# failure the next job gets a new cluster.
sub run
{
	my ($self, $job) = @_;
	$self->{config} = $job->{config};
	$self->{result} = { rows => [] };

	# Dying, unlike being killed, stops the servers.
	local @SIG{qw(HUP INT TERM)} =
	  (sub { $self->{interrupted} = 1; die "interrupted\n" }) x 3;
	my $finished = eval {
		$self->_prepare_server(%{ $job->{settings} // {} });
		$job->{run}->($self);
		1;
	};
	return $self->{result} if $finished;

	my $error = $@;
	$error .= "The server's log ends:\n" . $self->{server}->log_tail
	  if $self->{server} && !$self->{interrupted};
	$self->_discard_server;
	die "$error\n";
}

sub was_interrupted
{
	my ($self) = @_;
	return $self->{interrupted};
}

sub _discard_server
{
	my ($self) = @_;
	delete @{$self}{qw(server settings data indexes)};
	return;
}

# A job takes over the cluster of the one before it, if their settings are the same.
sub _prepare_server
{
	my ($self, %workload_settings) = @_;
	my %settings = (
		client_min_messages => 'error',
		search_path => 'bench, public',
		$self->is_config('untuned') ? () : (%TUNING, %workload_settings),
		$self->is_config('preloaded') ? (shared_preload_libraries => 'killidx') : (),
		%{ $self->option('settings') // {} }
	);
	my $wanted = join q{ }, %settings{ sort keys %settings };
	return if ($self->{settings} // q{}) eq $wanted;

	$self->_discard_server;
	$self->{server} = Bench::Server->new(%settings);
	$self->{settings} = $wanted;
	$self->db->query('CREATE EXTENSION killidx SCHEMA public');
	return;
}

# Tables live in the schema "bench".  Those of a side whose turn it is not may
# be parked in a schema of the side's name.
sub drop_data
{
	my ($self) = @_;
	delete @{$self}{qw(data indexes)};
	my $schemas = join ', ', 'bench', map { $_->{name} } $self->sides;
	$self->db->query("DROP SCHEMA IF EXISTS $schemas CASCADE; CREATE SCHEMA bench");
	return;
}

# Adds the tables of bench/setup/$name.sql.  VACUUM cannot mark rows all-visible
# while their commit is not flushed.
sub add_data
{
	my ($self, $name, %variables) = @_;
	return $self->{server}->psql(
		(pairmap { "--set=$a=$b" } %variables),
		'--command=SET synchronous_commit = local',
		'--file=' . project_path("bench/setup/$name.sql")
	);
}

sub fresh_data
{
	my ($self, @data) = @_;
	$self->drop_data;
	return $self->add_data(@data);
}

# The same for a workload that leaves the rows alone: it takes over the tables
# of the workload before it, if they are the same.
sub shared_data
{
	my ($self, $name, %variables) = @_;
	my $wanted = join q{ }, $name, %variables{ sort keys %variables };
	$self->fresh_data($name, %variables) if ($self->{data} // q{}) ne $wanted;
	$self->{data} = $wanted;
	return;
}

# Builds the side's index, in place of any that it had, and returns the seconds
# it took.  The index has the side's name, plus $index{suffix} if there is one.
sub create_index
{
	my ($self, $side, $table, $columns, %index) = @_;
	my $kind = $index{unique} ? 'UNIQUE INDEX' : 'INDEX';
	my $name = $side->{name} . ($index{suffix} // q{});
	delete $self->{indexes};
	$self->db->query("DROP INDEX IF EXISTS $name");
	return $self->db->seconds_for(
		"CREATE $kind $name ON $table USING $side->{method} ($columns)");
}

# Gives a table its primary key, and on a killidx's side an index beside that.
# Whichever of them serves lookups has the side's name.
sub create_key
{
	my ($self, $side, $table, $columns) = @_;
	my $is_btree = $side->{method} eq 'btree';
	my $name = $is_btree ? $side->{name} : "${table}_pkey";
	$self->db->query("ALTER TABLE $table ADD CONSTRAINT $name PRIMARY KEY ($columns)");
	return $is_btree ? () : $self->create_index($side, $table, $columns);
}

# Gives both sides an index on one table, unless the last workload left the same.
sub shared_indexes
{
	my ($self, @definition) = @_;
	return if ($self->{indexes} // q{}) eq "@definition";
	$self->create_index($_, @definition) for $self->sides;
	$self->{indexes} = "@definition";
	return;
}

# Where both sides index one table, hides the other's index from the planner.
sub use_index_of
{
	my ($self, $side) = @_;
	my $both = join q{,}, map { "'$_->{name}'::regclass" } $self->sides;
	$self->db->query(<<~"SQL");
		UPDATE pg_index SET indisvalid = (indexrelid = '$side->{name}'::regclass)
		WHERE indexrelid IN ($both);
		-- Open connections plan again only if the table itself has changed.
		UPDATE pg_class SET relname = relname
		WHERE oid IN (SELECT indrelid FROM pg_index WHERE indexrelid IN ($both))
		SQL
	return;
}

# Gives each side tables of its own, which $set_up->($side) must add.
sub separate_data
{
	my ($self, $set_up) = @_;
	$self->drop_data;
	for my $side ($self->sides)
	{
		$self->db->query(
			"ALTER SCHEMA bench RENAME TO $self->{in_use}; CREATE SCHEMA bench")
		  if $side->{number};
		$self->{in_use} = $side->{name};
		$set_up->($side);
	}
	return;
}

# Puts the side's tables on the search path, even for sessions that are running.
sub use_tables_of
{
	my ($self, $side) = @_;
	$self->db->query(<<~"SQL");
		ALTER SCHEMA bench RENAME TO $self->{in_use};
		ALTER SCHEMA $side->{name} RENAME TO bench
		SQL
	$self->{in_use} = $side->{name};
	return;
}

# After writes: the rows that meet $condition are the same through the side's
# index as without it.
sub check_contents
{
	my ($self, $side, $table, $condition) = @_;
	Bench::Query->new(
		scan => 'bitmap',
		sql =>
		  "SELECT count(*), sum(hashtid(ctid)) FROM $table WHERE $condition"
	)->check($self->db, $side->{name});
	return;
}

# The sides in the order AB BA AB ...
sub turns
{
	my ($self, $rounds) = @_;
	return map { $_ % 2 ? $self->sides : reverse $self->sides } 1 .. $rounds;
}

# Calls $measure->($side, $round) for each turn.  It returns names and values, a
# value being a number or a list of them.  The result maps each name to the two
# sides' lists of samples.
sub alternate
{
	my ($self, $rounds, $measure) = @_;
	my (%samples, @round_of);
	for my $side ($self->turns($rounds))
	{
		my %values = $measure->($side, ++$round_of[ $side->{number} ]);
		push @{ $samples{$_}[ $side->{number} ] },
		  ref $values{$_} ? @{ $values{$_} } : $values{$_}
		  for keys %values;
		$self->progress(q{.});
	}
	return \%samples;
}

sub report
{
	my ($self, $label, $samples) = @_;
	my @rounded = map {
		[ map { 0 + sprintf '%.6g', $_ } @{$_} ]
	} @{$samples};
	push @{ $self->{result}{rows} }, { label => $label, samples => \@rounded };
	return;
}

sub report_timeline
{
	my ($self, %timeline) = @_;
	$self->{result}{timeline} = \%timeline;
	return;
}

1;
