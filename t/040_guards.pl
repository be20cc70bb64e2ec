# No statement can give a pattern operator class a nondeterministic collation.
# sql/guards.sql has the checks that need no ICU.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('node', init => { extra => ['--encoding=UTF8'] });

# Runs statements in a new session, and returns their errors.
sub errors
{
	my ($statements) = @_;
	my (undef, undef, $stderr) = $node->psql('postgres', $statements);
	return $stderr;
}

plan skip_all => 'this server has no ICU'
  if errors(
	q{CREATE COLLATION loose
	(provider = icu, locale = '@colStrength=secondary', deterministic = false)}
  ) =~ /ICU is not supported/;

sql(
	$node, q{
	CREATE TABLE words (w text);
	INSERT INTO words VALUES ('Ann'), ('ANN');
	CREATE INDEX ON words USING killidx (w text_pattern_ops);
	CREATE TABLE computed (w text);
	CREATE INDEX ON computed USING killidx ((w || '') text_pattern_ops);
	CREATE TABLE childless (k int, w text) PARTITION BY LIST (k);
	CREATE INDEX ON childless USING killidx (w text_pattern_ops)});

like(errors($_), qr/pattern operator class and a nondeterministic collation/, $_)
  for 'ALTER TABLE words ALTER w TYPE text COLLATE loose',
  q{ALTER TABLE words ALTER w TYPE text COLLATE loose USING w || ''},
  q{ALTER TABLE computed ALTER w TYPE text COLLATE loose USING w || ''},
  'ALTER TABLE childless ALTER w TYPE text COLLATE loose',
  'CREATE INDEX ON childless USING killidx (w COLLATE loose text_pattern_ops)',
  'CREATE TABLE fresh (w text COLLATE loose, EXCLUDE USING killidx (w text_pattern_ops WITH =))';

is(errors(q{ALTER TABLE words ALTER w TYPE text COLLATE "C" USING w || ''}),
	'', 'a deterministic collation is accepted');
is(answer($node, 'index', q{SELECT w FROM words WHERE w = 'Ann'}), 'Ann', 'and the index works');

done_testing();
