-- An order-entry system after the pattern of TPC-C, with one warehouse of ten districts.
-- There are :items items, and each district has :customers customers with an order each.
CREATE TABLE warehouse (w int PRIMARY KEY, tax numeric(4, 4), ytd numeric(14, 2), address char(70));
CREATE TABLE district (
    w int, d int, tax numeric(4, 4), ytd numeric(14, 2), next_o int, address char(70),
    PRIMARY KEY (w, d));
CREATE TABLE customer (
    w int, d int, c int, last_name text, discount numeric(4, 4), balance numeric(14, 2),
    payments int, deliveries int, data char(400),
    PRIMARY KEY (w, d, c));
CREATE TABLE history (w int, d int, c int, paid_at timestamptz, amount numeric(6, 2));
CREATE TABLE item (i int PRIMARY KEY, price numeric(5, 2), data char(60));
CREATE TABLE stock (w int, i int, quantity int, ytd int, orders int, data char(270), PRIMARY KEY (w, i));
CREATE TABLE orders (w int, d int, o int, c int, entered_at timestamptz, carrier int, PRIMARY KEY (w, d, o));
CREATE TABLE new_order (w int, d int, o int, PRIMARY KEY (w, d, o));
CREATE TABLE order_line (
    w int, d int, o int, line int, i int, quantity int, amount numeric(8, 2), delivered_at timestamptz,
    PRIMARY KEY (w, d, o, line));

INSERT INTO warehouse VALUES (1, 0.1, 0, '');
INSERT INTO district SELECT 1, d, 0.05, 0, :customers + 1, '' FROM generate_series(1, 10) d;
INSERT INTO customer
SELECT w, d, c, 'name' || c / 3, 0.1, 0, 0, 0, '' FROM district, generate_series(1, :customers) c
ORDER BY d, c;
INSERT INTO item SELECT i, 1 + i % 100, '' FROM generate_series(1, :items) i;
INSERT INTO stock SELECT 1, i, 10 + i % 91, 0, 0, '' FROM item;
INSERT INTO orders SELECT w, d, c, c, now(), CASE WHEN c <= 0.7 * :customers THEN 1 END FROM customer;
INSERT INTO new_order SELECT w, d, o FROM orders WHERE carrier IS NULL;
INSERT INTO order_line
SELECT w, d, o, line, 1 + (o * 7919 + d * 131 + line * 10007) % :items, 5, 10,
       CASE WHEN carrier = 1 THEN entered_at END
FROM orders, generate_series(1, 10) line ORDER BY d, o, line;

CREATE INDEX ON customer (w, d, last_name);
CREATE INDEX ON orders (w, d, c, o);
ALTER TABLE district ADD FOREIGN KEY (w) REFERENCES warehouse;
ALTER TABLE customer ADD FOREIGN KEY (w, d) REFERENCES district;
ALTER TABLE history ADD FOREIGN KEY (w, d) REFERENCES district, ADD FOREIGN KEY (w, d, c) REFERENCES customer;
ALTER TABLE stock ADD FOREIGN KEY (w) REFERENCES warehouse, ADD FOREIGN KEY (i) REFERENCES item;
ALTER TABLE orders ADD FOREIGN KEY (w, d, c) REFERENCES customer;
ALTER TABLE new_order ADD FOREIGN KEY (w, d, o) REFERENCES orders;
ALTER TABLE order_line ADD FOREIGN KEY (w, d, o) REFERENCES orders, ADD FOREIGN KEY (w, i) REFERENCES stock;
VACUUM (FREEZE, ANALYZE) warehouse, district, customer, history, item, stock, orders, new_order, order_line;

-- A number from 1 to "count", of which some are much likelier than others.
CREATE FUNCTION skewed(spread int, count int) RETURNS int LANGUAGE sql
RETURN 1 + (floor(random() * spread)::int | floor(random() * count)::int) % count;

CREATE FUNCTION enter_order(the_w int, the_d int, the_c int, items int) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    the_o int;
    the_i int;
    lines int := 0;
    factor numeric;
    district_tax numeric;
    unit_price numeric;
    total numeric := 0;
BEGIN
    SELECT (1 + tax) * (1 - discount) INTO STRICT factor
    FROM warehouse JOIN customer USING (w) WHERE w = the_w AND d = the_d AND c = the_c;
    UPDATE district SET next_o = next_o + 1 WHERE w = the_w AND d = the_d
    RETURNING next_o - 1, tax INTO STRICT the_o, district_tax;
    INSERT INTO orders VALUES (the_w, the_d, the_o, the_c, now(), NULL);
    INSERT INTO new_order VALUES (the_w, the_d, the_o);

    -- Taking the items in order avoids deadlocks.
    FOR the_i IN SELECT skewed(8192, items) FROM generate_series(1, 5 + floor(random() * 11)::int) ORDER BY 1 LOOP
        lines := lines + 1;
        SELECT price INTO STRICT unit_price FROM item WHERE i = the_i;
        UPDATE stock
        SET quantity = quantity - 5 + CASE WHEN quantity < 15 THEN 91 ELSE 0 END, ytd = ytd + 5, orders = orders + 1
        WHERE w = the_w AND i = the_i;
        INSERT INTO order_line VALUES (the_w, the_d, the_o, lines, the_i, 5, 5 * unit_price, NULL);
        total := total + 5 * unit_price;
    END LOOP;
    RETURN total * factor * (1 + district_tax);
END
$$;

-- Six customers in ten give their name instead of their number.
CREATE FUNCTION identify(the_w int, the_d int, the_c int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF random() < 0.6 THEN
        SELECT (array_agg(c ORDER BY c))[(count(*) + 1) / 2] INTO the_c
        FROM customer WHERE w = the_w AND d = the_d AND last_name = 'name' || the_c / 3;
    END IF;
    RETURN the_c;
END
$$;

CREATE FUNCTION pay(the_w int, the_d int, the_c int, amount numeric) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    the_c := identify(the_w, the_d, the_c);
    UPDATE warehouse SET ytd = ytd + amount WHERE w = the_w;
    UPDATE district SET ytd = ytd + amount WHERE w = the_w AND d = the_d;
    UPDATE customer SET balance = balance - amount, payments = payments + 1
    WHERE w = the_w AND d = the_d AND c = the_c;
    INSERT INTO history VALUES (the_w, the_d, the_c, now(), amount);
END
$$;

CREATE FUNCTION order_status(the_w int, the_d int, the_c int) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    the_o int;
BEGIN
    the_c := identify(the_w, the_d, the_c);
    PERFORM balance FROM customer WHERE w = the_w AND d = the_d AND c = the_c;
    SELECT o INTO the_o FROM orders WHERE w = the_w AND d = the_d AND c = the_c ORDER BY o DESC LIMIT 1;
    RETURN (SELECT sum(amount) FROM order_line WHERE w = the_w AND d = the_d AND o = the_o);
END
$$;

CREATE FUNCTION deliver(the_w int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    the_o int;
    the_c int;
    total numeric;
BEGIN
    FOR the_d IN 1 .. 10 LOOP
        SELECT o INTO the_o FROM new_order WHERE w = the_w AND d = the_d ORDER BY o LIMIT 1 FOR UPDATE;
        CONTINUE WHEN NOT FOUND;
        DELETE FROM new_order WHERE w = the_w AND d = the_d AND o = the_o;
        UPDATE orders SET carrier = 1 WHERE w = the_w AND d = the_d AND o = the_o RETURNING c INTO the_c;
        WITH delivered AS (
            UPDATE order_line SET delivered_at = now() WHERE w = the_w AND d = the_d AND o = the_o
            RETURNING amount)
        SELECT sum(amount) INTO total FROM delivered;
        UPDATE customer SET balance = balance + total, deliveries = deliveries + 1
        WHERE w = the_w AND d = the_d AND c = the_c;
    END LOOP;
END
$$;

CREATE FUNCTION stock_level(the_w int, the_d int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    the_o int;
BEGIN
    SELECT next_o INTO STRICT the_o FROM district WHERE w = the_w AND d = the_d;
    RETURN (SELECT count(DISTINCT i) FROM order_line JOIN stock s USING (w, i)
            WHERE w = the_w AND d = the_d AND o >= the_o - 20 AND o < the_o AND s.quantity < 15);
END
$$;
