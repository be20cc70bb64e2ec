-- Keeps one snapshot for the rest of the spell, or a part of it.  Some have a
-- transaction ID, which holds back the xmin of every other snapshot.
\set until random(0, 2) * random(0, 700)
SELECT snapshot_spell() AS remaining \gset
\if :remaining > :until
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT pg_current_xact_id()
 WHERE current_setting('transaction_read_only') = 'off' AND :remaining % 3 = 0;
SELECT check_until(:until, :remaining * 1000 + :client_id);
COMMIT;
\endif
\sleep 100 ms
