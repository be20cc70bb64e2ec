--
-- What only an update does, first of all: it drops the internal objects of 1.1
--

SET LOCAL search_path = pg_catalog, pg_temp;

-- The public views let go of them until they get their new definitions.
CREATE OR REPLACE VIEW @extschema@.killidx_activity AS
SELECT NULL::regclass AS index, NULL::regclass AS table_name,
       NULL::bigint AS entries_marked, NULL::bigint AS entries_retired,
       NULL::bigint AS entries_removed, NULL::bigint AS pages_merged,
       NULL::bigint AS pages_reused, NULL::bigint AS passes, NULL::bigint AS sweeps,
       NULL::timestamptz AS last_pass, NULL::bigint AS vacuums;

CREATE OR REPLACE VIEW @extschema@.killidx_candidates AS
SELECT NULL::regclass AS index, NULL::regclass AS table_name, NULL::text AS reason,
       NULL::text[] AS commands, NULL::bigint AS wasted_reads;

DROP VIEW @extschema@.killidx_internal_reads, @extschema@.killidx_internal_counters;

DO $$
BEGIN
    EXECUTE (SELECT 'DROP ROUTINE ' || string_agg(p.oid::regprocedure::text, ', ')
             FROM pg_extension e
             JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
             JOIN pg_proc p ON p.tableoid = classid AND p.oid = objid
             WHERE extname = 'killidx' AND starts_with(proname, 'killidx_internal_'));
END
$$;

