CREATE UNLOGGED SEQUENCE refusals;

-- A write may fail for want of space, and for nothing else.
CREATE FUNCTION write_if_room(seed int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF seed % 4 = 0 THEN
        PERFORM work_queue(seed);
    ELSE
        PERFORM churn(seed);
    END IF;
EXCEPTION WHEN disk_full THEN
    PERFORM nextval('refusals');
END $$;
