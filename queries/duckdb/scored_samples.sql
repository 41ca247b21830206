-- As much of staging/scored_samples as `samples` needs. DuckDB has no costs or peaks, so the floor's flag is as stored.
SELECT
    source,
    experiment,
    level,
    problem_id,
    sample_id,
    mode,
    CASE WHEN correct THEN base.mean_ms / runtime_ms END AS speedup,
    flags LIKE '%under_floor%' AS is_under_floor
FROM baselines AS base
JOIN stored_samples USING (source, experiment, level, problem_id)
WHERE status IN ('passed', 'incomplete')
    AND precision IS NOT NULL
    AND NOT withdrawn
