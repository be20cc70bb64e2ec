-- For psql.  Switches an index to the other method.  Any command may time out,
-- and the rest are run regardless.  Prints the method before and after.
\set ON_ERROR_STOP off
\set VERBOSITY verbose
SET log_min_messages = log;
SET client_min_messages = error;
SELECT method_of('switched_index');
SELECT 'SET statement_timeout = ' || CASE pick(4) WHEN 0 THEN 1 + pick(1 << pick(12)) ELSE 0 END,
    command, 'RESET statement_timeout'
FROM unnest(killidx_switch_commands('switched_index',
    CASE method_of('switched_index') WHEN 'btree' THEN 'killidx' ELSE 'btree' END)) command
\gexec
RESET statement_timeout;
SELECT method_of('switched_index');
