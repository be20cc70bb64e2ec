-- For psql.  Switches an index to the other method, in either form.  Any command may
-- time out, and the rest are run regardless.  Prints the kind of switch, and the
-- method before and after.
\set ON_ERROR_STOP off
\set VERBOSITY verbose
SET log_min_messages = log;
SET client_min_messages = error;
SELECT one_of('switched_index', 'parted_index') AS index, pick(3) = 0 AS blocking \gset
SELECT CASE WHEN :'index' = 'parted_index' THEN 'partitioned' END;
SELECT CASE WHEN :'blocking' THEN 'blocking' END;
SELECT method_of(:'index');
SELECT 'SET statement_timeout = ' || CASE pick(4) WHEN 0 THEN 1 + pick(1 << pick(12)) ELSE 0 END,
    command, 'RESET statement_timeout'
FROM unnest(killidx_switch_commands(:'index',
    CASE method_of(:'index') WHEN 'btree' THEN 'killidx' ELSE 'btree' END, :'blocking')) command
\gexec
RESET statement_timeout;
SELECT method_of(:'index');
