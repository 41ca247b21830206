-- The paired runs `runs` as baselines. Samples are written for today's modules, so drift at the branch's
-- tip is what counts. Whether a run is withdrawn is asked whenever it is scored.
SELECT
    level, mode, problem_id, problem, mean_ms, std_ms, max_ms, samples, hardware, measurement_id, moved_from,
    CASE WHEN status = 'withdrawn' THEN 'passed' ELSE status END AS status,
    withdrawn, l2_cache, warmups, timer, timed_code_digest,
    -- A module that was timed as written counts as fp32, and its drift tells if it then had another precision.
    CASE WHEN known_precision IS NOT NULL THEN precision_key END AS precision,
    assumes_fp32() AND precision IS NULL AND timed_as_written IS NOT TRUE AS is_precision_assumed,
    tip_drift AS drift
FROM runs
ORDER BY level, mode, problem_id, problem, precision_key
