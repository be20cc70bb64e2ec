-- A line for each thing that the running release lets a program name.  Later
-- releases may add lines, but must keep these.
LOAD 'killidx';

SELECT format('function %s(%s) %s, strict %s, public %s', proname,
              pg_get_function_arguments(oid), pg_get_function_result(oid),
              proisstrict, has_function_privilege('public', oid, 'EXECUTE'))
FROM pg_proc WHERE proname ~ '^killidx_(?!internal_)';

SELECT format('column %s of %s: %s %s, public %s', attnum, relname, attname,
              atttypid::regtype, has_table_privilege('public', c.oid, 'SELECT'))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relname ~ '^killidx_(?!internal_)' AND relkind = 'v';

-- Release 1.2 changed the default of killidx.wal_format, on purpose.
SELECT concat_ws(' ', 'setting', name, vartype, context,
                 CASE WHEN name <> 'killidx.wal_format' THEN boot_val END,
                 unit, min_val, max_val, value)
FROM pg_settings LEFT JOIN unnest(enumvals) value ON true
WHERE name ~ '^killidx[.](?!stop_|test_)';

SELECT format('class %s.%s for %s, default %s', opcnamespace::regnamespace, opcname,
              opcintype::regtype, opcdefault)
FROM pg_opclass JOIN pg_am am ON am.oid = opcmethod WHERE amname = 'killidx';

SELECT 'event trigger ' || evtname FROM pg_event_trigger;
