
--
-- What only a new installation does, last of all
--
-- An update keeps these objects, and the privileges as the user has left them.

CREATE ACCESS METHOD killidx TYPE INDEX HANDLER @extschema@.killidx_handler;
COMMENT ON ACCESS METHOD killidx IS 'B-tree in which a dead entry costs once';

CREATE EVENT TRIGGER killidx_check_create_index ON ddl_command_start
WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION @extschema@.killidx_check_create_index();

-- Only the server's classes.  A dump that is being restored brings the rest.
SELECT @extschema@.killidx_internal_sync(16383::oid);

REVOKE ALL ON FUNCTION @extschema@.killidx_sync_opclasses() FROM PUBLIC;
GRANT SELECT ON @extschema@.killidx_activity, @extschema@.killidx_candidates TO PUBLIC;
