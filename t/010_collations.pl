# A nondeterministic collation makes values equal whose bytes differ.
use strict;
use warnings;

use Killidx::Test;
use Test::More;

my $node = start_node('node', init => { extra => ['--encoding=UTF8'] });
my $db = session($node);
my (undef, $error) = $db->attempt(
	q{CREATE COLLATION any_case
	(provider = icu, locale = '@colStrength=secondary', deterministic = false)});
plan skip_all => 'this server has no ICU' if $error =~ /ICU is not supported/;

sql(
	$db, q{
	CREATE TABLE t (s text COLLATE any_case, c char(5) COLLATE any_case);
	CREATE INDEX grown ON t USING killidx (s);
	INSERT INTO t (s) SELECT (ARRAY['ab', 'Ab', 'AB', 'c'])[1 + n % 4]
	FROM generate_series(1, 3000) n});
sql($db, 'VACUUM t');

my $forms = q{SELECT s COLLATE "C", count(*) FROM t WHERE s = 'aB' GROUP BY 1 ORDER BY 1};
for my $state (qw(grown rebuilt))
{
	is(answer($db, 'only', $forms),
		"AB|750\nAb|750\nab|750", "$state: rows keep their stored form");
	index_agrees($db, $forms, "$state: every kind of scan agrees");
	sql($db, 'REINDEX INDEX grown');
}

for my $key ('s text_pattern_ops', 's varchar_pattern_ops', 'c bpchar_pattern_ops')
{
	(undef, $error) = $db->attempt("CREATE INDEX ON t USING killidx ($key)");
	like($error, qr/nondeterministic collation/, "$key is refused");
}

$db->attempt('TRUNCATE t; CREATE UNIQUE INDEX ON t USING killidx (s)');
(undef, $error) = $db->attempt("INSERT INTO t (s) VALUES ('ab'), ('AB')");
like($error, qr/duplicate key value/, 'uniqueness follows the collation');

# Editing the catalog stands in for an upgrade of the library behind a collation.
$db->attempt(
	q{
	CREATE COLLATION drifting (provider = icu, locale = 'und');
	CREATE TABLE words AS SELECT n::text COLLATE drifting AS word FROM generate_series(1, 20000) n;
	CREATE INDEX words_word ON words USING killidx (word)});
my $locale = sql(
	$db, q{SELECT attname FROM pg_attribute
	WHERE attrelid = 'pg_collation'::regclass AND attname ~ '^coll(icu)?locale$'});
sql($db, "UPDATE pg_collation SET $locale = 'und-u-kn' WHERE collname = 'drifting'");

$db = session($node);
my $names_collation = qr/is damaged.*order of collation "drifting" has changed/s;
for my $order (qw(ASC DESC))
{
	my ($count, $errors) = $db->attempt(
		using('index') . "SELECT count(*) FROM (SELECT word FROM words ORDER BY word $order OFFSET 0) w");

	like($errors || $count, qr/$names_collation|\A20000\z/,
		"$order: a scan names the collation, or else loses no row");
}
(undef, $error) = $db->attempt(q{SELECT killidx_verify('words_word')});
like($error, $names_collation, 'killidx_verify names it');
sql($db, 'REINDEX INDEX words_word');
verifies($db, 'words_word', 'REINDEX repairs the index');

done_testing();
