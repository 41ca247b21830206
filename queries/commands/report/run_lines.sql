-- What lists and comparisons show of the paired runs `runs`, which have `tip_drift`.
SELECT
    source, host, mode, level, problem, external_id, run_digest, status, hardware, mean_ms, unstalled_ms, margin_ms,
    ci95_low_ns, ci95_high_ns, rank, recorded_at, observed_at, l2_cache, warmups, timer,
    coalesce(known_precision, 'unknown') AS precision,
    code_key_across_hosts AS code_key,
    timed_module_digest IS NOT NULL AS has_module,
    CASE WHEN tip_drift IN ('code', 'inputs') THEN tip_drift ELSE drift END AS drift
FROM runs
ORDER BY source, host, level, problem_id, problem, mode, precision_key
