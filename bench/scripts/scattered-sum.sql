\set low random(-2147483647, 2147483647 - :width)
SELECT sum(position) FROM numbers WHERE number BETWEEN :low AND (:low)::int + :width;
