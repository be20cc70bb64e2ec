-- :rows rows to be inserted elsewhere.  :keys are expressions over n.
CREATE TABLE source AS SELECT :keys FROM (SELECT generate_series(1, :rows) AS n) numbers;
VACUUM (FREEZE) source;
