-- One row per entry of every stored revision.
SELECT * FROM stored_runs
