-- Functions for asking about plans without printing them, since the text of a
-- plan differs between server versions.  They last until the session ends.

-- A disabled scan type inflates costs enough to start the JIT compiler.
SET jit = off;

CREATE FUNCTION pg_temp.plan(query text, costs boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    line text;
    plan text := '';
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (COSTS %s) %s', costs::text, query) LOOP
        plan := plan || line || E'\n';
    END LOOP;
    RETURN plan;
END
$$;

-- The result of a query as text, in the order it came or else sorted.
CREATE FUNCTION pg_temp.answer(query text) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    answer text[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT q::text FROM (%s) q %s)', query,
                   CASE WHEN query !~ 'ORDER BY' THEN 'ORDER BY 1' END)
    INTO answer;
    RETURN answer;
END
$$;

CREATE FUNCTION pg_temp.sequential_answer(query text) RETURNS text[]
LANGUAGE sql SET enable_seqscan = on SET enable_indexscan = off
SET enable_indexonlyscan = off SET enable_bitmapscan = off
AS 'SELECT pg_temp.answer(query)';

-- Does the plan match the pattern, and give what a sequential scan gives?
CREATE FUNCTION pg_temp.check_scan(query text, pattern text,
                                   OUT planned boolean, OUT correct boolean,
                                   OUT rows integer)
LANGUAGE sql AS $$
    SELECT pg_temp.plan(query) ~ pattern,
           answer = pg_temp.sequential_answer(query), cardinality(answer)
    FROM pg_temp.answer(query) answer
$$;

-- The SQLSTATE of a statement, whose effects are kept if it succeeds.
CREATE FUNCTION pg_temp.outcome(statement text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END
$$;

SELECT current_setting('server_version_num')::integer >= 180000 AS since_18 \gset

-- How many scan nodes of this session have gone on to read the heap a page at a time.
CREATE FUNCTION pg_temp.page_scans() RETURNS bigint
AS 'killidx', 'killidx_internal_page_scans' LANGUAGE C;
