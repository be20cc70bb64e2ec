# What release 1.0 (commit a648eb3) stored, and programs written for it, keep working.
use strict;
use warnings;

use Killidx::Manual;
use Killidx::Release;
use Killidx::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $release = build_release('1.0');
my $primary = start_release('1.0', $release);

# The objects of 1.0 are made by the script that is installed now.  That has
# gained casts, so that no other role's function can take the place of ours, and
# no longer takes a column's name for an index's options or prints another
# role's constants of a user's type.
sub script_in
{
	my ($folder) = @_;
	my $script = slurp_file("$folder/killidx--1.0.sql");

	$script =~ s/-- Reading a constant of a user's type.*?END IF;//s;
	return [ split ' ', $script =~ s/::regclass//gr =~ s/\[\^\(\)"\]/[^()]/r ];
}

is_deeply(script_in($primary->config_data('--sharedir') . '/extension'),
	script_in($release), 'the script of 1.0 is as it was released, but for its security fixes');

like(
	run_old_programs($primary, '1.0'),
	qr/^candidate\|queue_order\|.*^switched\|[^\n]*USING killidx.*^found\|Ann/ms,
	'the program does its work on 1.0');

store_indexes($primary, [1], [qw(generic compact)]);
is(logged($primary, qr/generic/, 'record_type'),
	'Generic REUSE_PAGE', '1.0 wrote both types of record that need no library');
is( logged($primary, qr/compact/, 'record_type'),
	'COLLAPSE_ROOT DEDUPLICATE INSERT MERGE SPLIT SPLIT_ROOT SUMMARY TIDY VACUUM',
	'1.0 wrote every type of compact record');
is( logged($primary, qr/compact/, q{lpad(edit[1], 2, '0') || ':' || edit[2]}),
	'01:0 02:0 02:1 03:0 03:1 03:2 03:4 03:5 03:8 04:0 05:0 06:0 07:0 08:0 09:0 10:0 10:1 11:0 11:1',
	'1.0 wrote every kind of edit, with its flags');

upgrade($primary);
serves_old_programs($primary);

# The manual's last step.
my $formats = 'SELECT DISTINCT killidx_format(index) FROM killidx_activity';
sql($primary, 'ALTER EXTENSION killidx UPDATE');
is(sql($primary, $formats), 1, 'no index was converted in place');
sql($primary, example('operations', 'Index formats'));
is(sql($primary, $formats), 2, 'REINDEX gives the new format');
all_are_sound($primary, 'rebuilt');

done_testing();
