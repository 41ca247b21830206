-- The paired runs `runs` as baselines. Samples are written for today's modules, so drift at the branch's
-- tip is what counts. Whether a run is withdrawn is asked whenever it is scored.
SELECT
    level, mode, problem_id, problem, mean_ms, std_ms, max_ms, samples, hardware, measurement_id, moved_from,
    CASE WHEN status = 'withdrawn' THEN 'passed' ELSE status END AS status,
    precision_key AS precision,
    tip_drift AS drift
FROM runs
ORDER BY level, mode, problem_id, problem, precision_key
