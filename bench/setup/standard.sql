-- pgbench's tables at :scale, with their primary and foreign keys.
\ir accounts.sql
ALTER TABLE pgbench_accounts ADD PRIMARY KEY (aid), ADD FOREIGN KEY (bid) REFERENCES pgbench_branches;
ALTER TABLE pgbench_tellers ADD FOREIGN KEY (bid) REFERENCES pgbench_branches;
ALTER TABLE pgbench_history
    ADD FOREIGN KEY (aid) REFERENCES pgbench_accounts,
    ADD FOREIGN KEY (bid) REFERENCES pgbench_branches,
    ADD FOREIGN KEY (tid) REFERENCES pgbench_tellers;
