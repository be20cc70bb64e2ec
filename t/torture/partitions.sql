-- A partitioned table, whose index is switched under load.
CREATE TABLE parted (id bigserial, a int, b int) PARTITION BY HASH (a);
SELECT format('CREATE TABLE parted_%1$s PARTITION OF parted
               FOR VALUES WITH (MODULUS 3, REMAINDER %1$s)', generate_series(0, 2)) \gexec
CREATE INDEX parted_index ON parted USING killidx (a, b);

CREATE FUNCTION churn_partitions(seed int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    low int;
BEGIN
    PERFORM prepare_action(seed);
    low := pick(50);
    INSERT INTO parted (a, b) SELECT pick(50), pick(100) FROM generate_series(1, pick(100));
    DELETE FROM parted WHERE id = ANY (ARRAY(
        SELECT id FROM parted WHERE a BETWEEN low AND low + 5 FOR UPDATE SKIP LOCKED));
    PERFORM compare('Index Scan', format(
        'SELECT key_of(a, b) FROM parted WHERE a >= %s ORDER BY a, b', pick(50)));
END $$;

-- Returns how many partitions have a valid index under the old name's.
CREATE FUNCTION check_partitions() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM killidx_verify('parted_index', true) WHERE method_of('parted_index') = 'killidx';
    PERFORM compare('Index Scan', 'SELECT key_of(a, b) FROM parted ORDER BY a, b');
    RETURN (SELECT count(*) FROM pg_partition_tree('parted_index') JOIN pg_index ON indexrelid = relid
            WHERE isleaf AND indisvalid);
END $$;
