-- Each timing of the paired runs `history` once, by its page in `pages` and then from the oldest.
SELECT
    source, revision, observed_at, host, mode, history.level, history.problem, status, hardware, mean_ms,
    ci95_low_ns, ci95_high_ns, measurement_id, code_key, timed_inputs, environment_digest, l2_cache, warmups, timer,
    coalesce(known_precision, 'unknown') AS precision,
    precision_key,
    gpu_key AS gpu,
    timed_module_digest IS NOT NULL AS has_module,
    pages.file AS page
FROM pages
JOIN history ON history.level = pages.level AND history.problem = pages.problem
WHERE NOT carried_over AND moved_from IS NULL
ORDER BY history.level, page, observed_at, source, host, mode
