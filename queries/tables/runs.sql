-- One row per entry at each source's head, by `source` and `external_id`.
--
-- withdrawn: Whether a note has withdrawn its measurement. `current/runs.parquet` lacks this column.
SELECT * FROM head_runs
