-- Each timing of the paired runs `history` once, by problem and then from the oldest. A problem goes by
-- its number, which survives a rename.
SELECT
    source, revision, observed_at, recorded_at, host, mode, level, problem_id, problem, status, hardware, mean_ms,
    ci95_low_ns, ci95_high_ns, measurement_id, code_key, timed_inputs, environment_digest, l2_cache, warmups, timer,
    coalesce(known_precision, 'unknown') AS precision,
    precision_key,
    gpu_key AS gpu,
    timed_module_digest IS NOT NULL AS has_module
FROM history
WHERE NOT carried_over AND moved_from IS NULL
ORDER BY level, problem_id, CASE WHEN problem_id IS NULL THEN problem END, observed_at, source, host, mode
