# Draws a table and a history for it from a seed.  Nothing here talks to a server.
#
# The table has the columns id (unique, not indexed), n (the number from which the
# key is made), the key columns g and k, v and pad.  Statements call it <t>, its
# index <i> and the index's method <method>.  None of them depends on where rows
# lie in the heap, so each has one right answer.
package Killidx::Scenario;

use strict;
use warnings;

use List::Util qw(min);

# Expressions that make a key from a number, and keep its order.
my %KEY_OF = (
	integer => '(%s)::integer',
	bigint => '(%s)::bigint',
	numeric => '(%s) / 100.0',
	uuid => q{lpad(to_hex((%s)::bigint + 1000000), 32, '0')::uuid},
	text => q{lpad(((%s) + 1000000)::text, 12, '0')},
	wide => q{(lpad(((%s) + 1000000)::text, 108, '0') COLLATE "C")});

# Keys are drawn from below this prime, so multiplying by it permutes them.
my $KEY_SPACE = 100_003;

my $VACUUM = 'VACUUM (INDEX_CLEANUP on) <t>';

sub _pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

# A whole number from 1 to the limit, each order of magnitude as likely as another.
sub _size
{
	my ($limit) = @_;
	return int exp rand log($limit + 1);
}

sub new
{
	my ($class, $seed) = @_;

	srand $seed;
	my $self = bless {
		type => _pick(sort keys %KEY_OF),
		arrival => _pick(qw(ascending ascending descending random random)),
		duplicates => _pick(1, 1, 1, 5, 200),
		groups => _pick(0, 0, 0, 3, 40),
		nulls => _pick(0, 0, 0, 1),
		rows => _pick(500, 5000, 5000, 20_000),
		pad => _pick(0, 0, 60, 300),
		fillfactor => _pick(100, 100, 70),
		direction => _pick('', '', '', 'DESC'),
		include => _pick('', '', '', 'INCLUDE (id)'),
		partial => _pick(0, 0, 0, 1),
		built => _pick(0, 1),
		last_id => 0,
		sessions => {},
	}, $class;
	$self->{unique} = $self->{duplicates} == 1 && _pick(0, 0, 1);
	return $self;
}

sub shape
{
	my ($self) = @_;

	return join ', ', map { "$_ $self->{$_}" } grep { $self->{$_} }
	  qw(rows type arrival duplicates groups nulls unique direction include partial
	  built pad fillfactor);
}

sub _key
{
	my ($self, $number) = @_;
	return sprintf $KEY_OF{ $self->{type} }, $number;
}

# The number of the key that the row with this id is inserted with.
sub _number
{
	my ($self, $id) = @_;
	my %number = (
		ascending => $id,
		descending => "$KEY_SPACE - $id",
		random => "$id * 61803::bigint % $KEY_SPACE");

	return "(($number{ $self->{arrival} }) / $self->{duplicates})";
}

sub _some_number
{
	my ($self) = @_;
	return $self->_number(1 + int rand $self->{last_id});
}

# A key that some row has or had, and one beyond it.
sub _some_range
{
	my ($self) = @_;
	my $from = $self->_some_number;
	my $space = $self->{arrival} eq 'random' ? $KEY_SPACE : $self->{last_id};
	my $width = int(_size($space) / $self->{duplicates});

	return ($from, "$from + $width");
}

sub _insertion
{
	my ($self, $count) = @_;
	my $first = $self->{last_id} + 1;
	my $key = $self->_key('n');
	my $groups = $self->{groups} || 1;

	$self->{last_id} += $count;
	$key = "CASE WHEN id % 17 > 0 THEN $key END" if $self->{nulls};
	return "INSERT INTO <t> SELECT id, n, id % $groups, $key, 0, repeat('x', $self->{pad})"
	  . " FROM generate_series($first, $self->{last_id}) id, int8(${\ $self->_number('id') }) n";
}

# The statements that make the table and its index.
sub setup
{
	my ($self) = @_;
	my $index = join ' ', 'CREATE', $self->{unique} ? 'UNIQUE' : (),
	  'INDEX <i> ON <t> USING <method>',
	  '(' . ($self->{groups} ? 'g, ' : '') . "k $self->{direction})",
	  $self->{include}, $self->{partial} ? 'WHERE id % 4 > 0' : ();
	my $rows = $self->_insertion($self->{rows});

	return join ";\n",
	  "CREATE TABLE <t> WITH (fillfactor = $self->{fillfactor}, vacuum_truncate = off) AS"
	  . " SELECT 0 id, 0::bigint n, 0 g, ${\ $self->_key(0) } k, 0 v, '' pad LIMIT 0",
	  $self->{built} ? ($rows, $index) : ($index, $rows), 'ANALYZE <t>',
	  _pick('SELECT', 'VACUUM <t>');
}

# A WHERE clause that the index can serve.
sub _where
{
	my ($self, @conditions) = @_;

	unshift @conditions, 'g = ' . int rand $self->{groups} if $self->{groups};
	push @conditions, 'id % 4 > 0' if $self->{partial};
	return 'WHERE ' . join ' AND ', @conditions;
}

sub _between
{
	my ($self) = @_;
	return 'k BETWEEN ' . join ' AND ', map { $self->_key($_) } $self->_some_range;
}

sub _read
{
	my ($self) = @_;
	my $scan = _pick(qw(index index only bitmap));
	my $columns = $scan eq 'only' ? 'k' : 'k, id, v';

	# Rows with equal keys may come in any order, so a LIMIT shows no more of them.
	my $limited = $scan eq 'only' ? 'k' : 'k, length(pad)';

	# The planner offers no bitmap scan of a whole index that could give the order.
	my $order = 'ORDER BY ' . ($scan eq 'bitmap' ? 'coalesce(k, k)' : 'k') . _pick('', ' DESC');
	my $key = $self->_key($self->_some_number);
	my $all = 'k >= ' . $self->_key(-1);
	my $keys = join ', ', map { $self->_key($self->_some_number) } 1 .. _size(30);
	my $probe = $self->_key($self->_number('p * 37 % ' . $self->{last_id}));
	my %query = (
		lookup => "SELECT $columns FROM <t> " . $self->_where("k = $key") . " $order",
		range => "SELECT $columns FROM <t> " . $self->_where($self->_between) . " $order",
		all => "SELECT $columns FROM <t> " . $self->_where($all) . " $order",
		first => "SELECT $limited FROM <t> " . $self->_where($all) . " $order LIMIT 1",
		page => "SELECT $limited FROM <t> "
		  . $self->_where('k ' . _pick('<', '>=') . " $key")
		  . " $order LIMIT " . _size(300),
		array => "SELECT $columns FROM <t> " . $self->_where("k IN ($keys)"),
		nulls => "SELECT $columns FROM <t> " . $self->_where('k IS NULL'),
		join => 'SELECT r.* FROM generate_series(1, ' . _size(1000) . ') p, LATERAL'
		  . " (SELECT $columns FROM <t> " . $self->_where("k = $probe") . ' OFFSET 0) r');
	my $kind = _pick(sort keys %query);

	return map {
		+{  kind => 'read',
			name => $kind,
			scan => $scan,
			session => _pick('main', 'main', grep { /reader/ } sort keys %{ $self->{sessions} }),
			sql => $query{$kind}
		}
	} 1 .. _pick(1, 1, 2, 4);
}

# A condition on a run of keys, a run of the heap, or scattered rows.
sub _some_rows
{
	my ($self) = @_;
	my $from = int rand $self->{last_id};
	my $percent = _pick(1, 1, 10, 50, 90, 99);

	return _pick(
		'n BETWEEN ' . join(' AND ', $self->_some_range),
		'n ' . _pick('<', '>') . ' ' . $self->_some_number,
		"id BETWEEN $from AND " . ($from + _size($self->{last_id})),
		"abs(hashint4(id + $from) % 100) < $percent");
}

# Updates that change the key or leave it, and deletions.  A unique key stays
# unique, because each row's is its own.
sub _change
{
	my ($self) = @_;
	my $scan = _pick(qw(seq seq index bitmap));
	my $where = $scan eq 'seq' ? 'WHERE ' . $self->_some_rows : $self->_where($self->_between);
	my $moved = $self->{unique} ? "n + 2 * $KEY_SPACE" : 'n + ' . _size(1000);
	my %statement = (
		delete => "DELETE FROM <t> $where",
		update => "UPDATE <t> SET v = v + 1 $where",
		move => "UPDATE <t> SET n = $moved, k = ${\ $self->_key($moved) } $where AND n < $KEY_SPACE");
	my $kind = _pick(qw(delete delete delete update move));

	return { kind => 'write', name => $kind, scan => $scan, sql => "$statement{$kind} RETURNING id" };
}

sub _insert
{
	my ($self) = @_;
	my $room = $KEY_SPACE - 1 - $self->{last_id};

	return if $room < 1;
	return {
		kind => 'write',
		name => 'insert',
		sql => $self->_insertion(min($room, _size($self->{rows} / 2))) . ' RETURNING id'
	};
}

# A queue's turns: add rows, then delete those with the first key.
sub _queue
{
	my ($self) = @_;
	my $first = $self->_where('k >= ' . $self->_key(-1));
	my $group = $first =~ s/k >= .*?(?= AND id|\z)/k = (SELECT k FROM <t> $first ORDER BY k LIMIT 1)/r;

	return if $self->{last_id} > $KEY_SPACE - 100;
	return map {
		(   { kind => 'write', name => 'enqueue', sql => $self->_insertion(1) . ' RETURNING id' },
			{ kind => 'write', name => 'claim', scan => 'index', sql => "DELETE FROM <t> $group RETURNING id" })
	} 1 .. _size(20);
}

sub _rolled_back
{
	my ($self) = @_;

	return ({ sql => 'BEGIN', kind => 'transaction' }, _pick(0, 1) ? $self->_insert : $self->_change,
		{ sql => 'ROLLBACK', kind => 'transaction' });
}

# Begins or ends a transaction that holds the horizon back.
sub _old_transaction
{
	my ($self) = @_;
	my %begin = (
		reader => 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT',
		serializable_reader => 'BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT',
		writer => 'BEGIN; SELECT txid_current()');
	my $session = _pick(sort keys %begin);
	my @open = sort keys %{ $self->{sessions} };

	$session = _pick(@open) if @open && _pick(0, 1);
	return { session => $session, sql => 'COMMIT', kind => 'transaction' }
	  if delete $self->{sessions}{$session};
	$self->{sessions}{$session} = 1;
	return { session => $session, sql => $begin{$session}, kind => 'transaction' };
}

sub _maintenance
{
	return { kind => 'maintenance', sql => _pick($VACUUM, 'ANALYZE <t>') };
}

my @ACTIONS = (
	(\&_read) x 14, (\&_change) x 5, (\&_insert) x 3, (\&_old_transaction) x 2,
	\&_queue, \&_rolled_back, \&_maintenance);

# Returns the next few steps.  A step has these fields:
#
#   sql      the statement
#   kind     "read", "write", "maintenance", or "transaction" if it names no table
#   session  who runs it, by default "main"
#   name     what a read or a write does, for reports
#   scan     the kind of scan that it must use, if any
sub next_steps
{
	my ($self) = @_;
	return _pick(@ACTIONS)->($self);
}

# Returns the steps that end all transactions and vacuum the table.
sub last_steps
{
	my ($self) = @_;
	my @open = sort keys %{ $self->{sessions} };

	return (map { +{ kind => 'transaction', session => $_, sql => 'COMMIT' } } @open),
	  { kind => 'maintenance', sql => $VACUUM };
}

1;
