-- Each sample beside its problem's baseline. Only problems with a passed baseline are scored.
SELECT
    baseline.problem_id,
    baseline.problem,
    baseline.mean_ms AS baseline_ms,
    baseline.hardware AS baseline_hardware,
    baseline.drift,
    samples.sample_id,
    samples.hardware,
    samples.runtime_ms,
    coalesce(samples.compiled, false) AS compiled,
    coalesce(samples.correct, false) AS correct,
    CASE WHEN samples.correct THEN baseline.mean_ms / samples.runtime_ms END AS speedup
FROM baseline
LEFT JOIN samples USING (problem_id)
WHERE baseline.status = 'passed' AND baseline.problem_id IS NOT NULL
