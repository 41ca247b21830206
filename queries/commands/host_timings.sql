-- The passed rows of the paired runs `runs` in one mode and level, with their shares of peak from `efficiency`.
SELECT
    runs.source,
    runs.host,
    runs.precision_key,
    runs.gpu_key,
    runs.known_precision IS NOT NULL AS has_precision,
    runs.timed_code_digest IS NOT NULL AS has_module,
    concat_ws('/', runs.level, runs.problem, runs.code_key_across_hosts, runs.known_precision) AS problem_key,
    runs.mean_ms,
    runs.recorded_at,
    efficiency.share_of_peak
FROM runs
LEFT JOIN efficiency ON efficiency.source = runs.source AND efficiency.external_id = runs.external_id
WHERE runs.status = 'passed' AND runs.mode = $mode AND runs.level = coalesce($level, runs.level)
ORDER BY runs.source, runs.host, runs.precision_key
