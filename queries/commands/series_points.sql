-- What the paired runs `runs` add to the series of their source: each new measurement, and each failure.
SELECT
    revision, host, mode, level, problem, code_key, precision_key, gpu_key, file,
    status = 'passed' AS has_passed,
    is_expected(measurement_id) AS is_expected,
    mean_ms, std_ms, min_ms, max_ms, samples, steady_ms,
    environment_digest, l2_cache, warmups, timer
FROM runs
WHERE status <> 'withdrawn' AND NOT carried_over AND moved_from IS NULL
