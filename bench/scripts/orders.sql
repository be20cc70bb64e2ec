\set kind random(1, 100)
\set d random(1, 10)
\set c 1 + (random(0, 1023) | random(0, :customers - 1)) % :customers
\if :kind <= 45
SELECT enter_order(1, :d, :c, :items);
\elif :kind <= 88
SELECT pay(1, :d, :c, 10);
\elif :kind <= 92
SELECT order_status(1, :d, :c);
\elif :kind <= 96
SELECT deliver(1);
\else
SELECT stock_level(1, :d);
\endif
