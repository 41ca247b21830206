-- One row per entry of every stored revision.
SELECT *, is_withdrawn(measurement_id) OR is_withdrawn(moved_from) AS withdrawn FROM stored_runs
