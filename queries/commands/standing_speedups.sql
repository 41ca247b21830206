-- The stored speedups, without those that a note has withdrawn a run of since.
SELECT *
FROM stored_speedups AS pair
WHERE NOT EXISTS (
    SELECT 1
    FROM runs
    JOIN noted_measurements AS noted ON noted.measurement_id IN (runs.measurement_id, runs.moved_from)
    WHERE noted.type = 'withdrawn'
        AND runs.source = pair.source
        AND runs.host = pair.host
        AND runs.level = pair.level
        AND runs.problem = pair.problem
        AND runs.mode IN (pair.mode, 'torch')
        AND coalesce(runs.precision, 'fp32') = coalesce(pair.precision, 'fp32')
)
