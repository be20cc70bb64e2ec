-- Hot rows under a primary key, with a killidx beside it.  The wide column spreads
-- the versions of a key over several leaves.  Rows 0 to 2 are never deleted.
CREATE EXTENSION amcheck;
CREATE TABLE hot_keys (k int, n int DEFAULT 0, stamp int, pad text DEFAULT repeat('x', 400));
CREATE INDEX hot_keys_beside ON hot_keys USING killidx (k);
ALTER TABLE hot_keys ADD PRIMARY KEY (k) INCLUDE (pad);
CREATE INDEX ON hot_keys (stamp);
INSERT INTO hot_keys (k) VALUES (0), (1), (2);

-- A row for each time that 1 was added to the n of a lasting row.
CREATE TABLE increments (k int);
CREATE UNLOGGED SEQUENCE assisted_upserts;

CREATE FUNCTION key_scans() RETURNS bigint
    RETURN (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index
            WHERE indrelid = 'hot_keys'::regclass AND method_of(indexrelid) = 'killidx');

CREATE FUNCTION add_one(key int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    scans_before bigint := key_scans();
    new_stamp int := pick(2);
BEGIN
    CASE pick(3)
    WHEN 0 THEN
        UPDATE hot_keys SET n = n + 1, stamp = new_stamp WHERE k = key;
    WHEN 1 THEN
        MERGE INTO hot_keys USING (SELECT key AS wanted) s ON k = wanted
        WHEN MATCHED THEN UPDATE SET k = wanted, n = n + 1, stamp = new_stamp;
    ELSE
        INSERT INTO hot_keys AS old_row (k) VALUES (key)
        ON CONFLICT (k) DO UPDATE SET n = old_row.n + 1, stamp = new_stamp;
        PERFORM nextval('assisted_upserts') WHERE key_scans() > scans_before;
    END CASE;
    INSERT INTO increments SELECT key WHERE key < 3;
END $$;

-- Tries to give a key to a second row, which for a lasting key must fail.
CREATE FUNCTION claim(key int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CASE pick(3)
    WHEN 0 THEN
        INSERT INTO hot_keys (k) VALUES (key);
    WHEN 1 THEN
        INSERT INTO hot_keys (k) VALUES (key) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE hot_keys SET k = key WHERE k = (SELECT 3 + pick(3));
    END CASE;
    ASSERT NOT (FOUND AND key < 3), format('key %s was taken twice', key);
END $$;

-- While a key is rebuilt concurrently, the server can refuse even an upsert.
CREATE FUNCTION hammer_hot_keys(seed int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM prepare_action(seed);
    PERFORM set_config('killidx.assist_keys', (pick(4) > 0)::text, true);
    PERFORM set_config('killidx.stop_at', one_of('assist-before-insert', 'assist-before-fetch'), true)
    WHERE pick(2) = 0;
    FOR step IN 0 .. pick(4) LOOP
        BEGIN
            CASE one_of('add', 'add', 'add', 'add', 'claim', 'claim', 'delete')
            WHEN 'add' THEN PERFORM add_one(pick(6));
            WHEN 'claim' THEN PERFORM claim(pick(6));
            ELSE DELETE FROM hot_keys WHERE k = (SELECT 3 + pick(3));
            END CASE;
            IF pick(10) = 0 THEN
                RAISE no_data_found;
            END IF;
        EXCEPTION WHEN unique_violation OR deadlock_detected OR no_data_found THEN
        END;
    END LOOP;
END $$;

-- Returns the number of duplicates, and of lasting rows that have lost an update.
CREATE FUNCTION check_hot_keys(OUT duplicates bigint, OUT wrong_rows bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM bt_index_check('hot_keys_pkey', true), killidx_verify('hot_keys_beside', true);
    PERFORM plan_with('Seq Scan');
    SELECT count(*) - count(DISTINCT k),
           3 - count(*) FILTER (WHERE k < 3 AND n = (SELECT count(*) FROM increments i WHERE i.k = h.k))
    INTO duplicates, wrong_rows FROM hot_keys h;
END $$;
