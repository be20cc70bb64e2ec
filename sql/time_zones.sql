-- Local times and instants are compared in no consistent order where the clocks change.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/measure.sql
\set ECHO all
SET timezone = 'America/New_York';
CREATE TEMP TABLE z AS
SELECT ts, dev FROM generate_series(timestamptz '2024-03-09', '2024-03-12', '30 min') ts,
                    generate_series(1, 400) dev;
CREATE INDEX ON z USING killidx (ts, dev);
ANALYZE z;
SELECT * FROM pg_temp.check_scan($$
    SELECT * FROM z WHERE ts = ANY ('{2024-03-10 02:00, 2024-03-10 02:30, 2024-03-10 03:00}'::timestamp[])
    $$, 'Index Cond');
SELECT * FROM pg_temp.check_scan($$
    SELECT * FROM z WHERE dev = 400 AND ts = ANY (ARRAY(
        SELECT generate_series(timestamp '2024-03-10', '2024-03-10 06:00', '1 hour')))
    ORDER BY ts DESC$$, 'Backward');
DROP TABLE z;

-- Random conditions near a change, for a column of each type and arguments of each.
CREATE FUNCTION pg_temp.argument(type text, near timestamptz, step interval) RETURNS text
LANGUAGE sql AS $$
    SELECT format('%L::%s', CASE
        WHEN random() < 0.06 THEN (ARRAY['infinity', '-infinity', '4714-11-25 00:00 BC',
                                         '294276-12-30 12:00'])[1 + floor(random() * 4)]
        WHEN type = 'timestamptz' THEN (near + step * round(random() * 10 - 5))::text
        ELSE (near::timestamp + step * round(random() * 10 - 5))::text END, type)
$$;
CREATE FUNCTION pg_temp.condition(type text, near timestamptz, step interval) RETURNS text
LANGUAGE sql AS $$
    SELECT format((ARRAY['t %1$s %2$s', 't %1$s ANY (ARRAY[%2$s, %3$s, %4$s])', 't = %2$s AND n = 7',
                         't = ANY (ARRAY[%2$s, %3$s, %4$s]) AND n > 17', '(t, n) %5$s (%2$s, 9)',
                         't >= %2$s AND t < %3$s'])[1 + floor(random() * 6)],
                  (ARRAY['<', '<=', '=', '>=', '>'])[1 + floor(random() * 5)],
                  pg_temp.argument(type, near, step), pg_temp.argument(type, near, step),
                  pg_temp.argument(type, near, step),
                  (ARRAY['<', '<=', '>=', '>'])[1 + floor(random() * 4)])
$$;
CREATE FUNCTION pg_temp.wrong_queries(zone text, near timestamptz, step interval, type text)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    query text;
    scan record;
BEGIN
    PERFORM set_config('timezone', zone, true);
    EXECUTE format('CREATE TEMP TABLE z AS SELECT DISTINCT t::%s, n FROM (
                        SELECT $1::%s + $2 * i FROM generate_series(-8, 8) i
                        UNION VALUES (timestamp ''infinity''), (''-infinity''), (NULL)) s (t),
                    generate_series(1, 20) n', type, replace(type, 'date', 'timestamp'))
    USING near, step;
    EXECUTE format('CREATE INDEX ON z USING killidx (t %1$s, n %1$s) WITH (fillfactor = 10)',
                   CASE WHEN random() < 0.5 THEN 'DESC' END);
    FOR i IN 1 .. 60 LOOP
        query := format('SELECT * FROM z WHERE %s ORDER BY t %2$s, n %2$s',
                        pg_temp.condition(CASE WHEN type <> 'timestamptz' THEN 'timestamptz'
                                               WHEN i % 3 = 0 THEN 'date' ELSE 'timestamp' END,
                                          near, step),
                        CASE WHEN i % 2 = 0 THEN 'DESC' END);
        -- The planner takes values that equal one argument to equal each other.
        IF query ~ 't = ''' THEN
            query := format('SELECT * FROM (%s) s ORDER BY s::text', query);
        END IF;
        scan := pg_temp.check_scan(query, 'Index Cond');
        IF NOT (scan.planned AND scan.correct) THEN
            RETURN NEXT query;
        END IF;
    END LOOP;
    DROP TABLE z;
END
$$;
SELECT setseed(0);
SELECT zone, type, query
FROM (VALUES ('America/New_York', timestamptz '2024-03-10 07:00+00', interval '20 min'),
             ('America/New_York', '2024-11-03 06:00+00', '20 min'),
             ('Australia/Lord_Howe', '2024-10-05 15:30+00', '10 min'),
             ('America/Sao_Paulo', '2017-10-15 03:00+00', '30 min'),
             ('Pacific/Apia', '2011-12-30 10:00+00', '12 hours')) v (zone, near, step),
     unnest('{timestamptz,timestamp,date}'::text[]) type,
     pg_temp.wrong_queries(zone, near, step, type) query;
