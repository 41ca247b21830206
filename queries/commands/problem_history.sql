-- Every run of `candidates` that was not carried over, so that each measurement stands once.
SELECT
    source, revision, observed_at, host, mode, level, problem, status, hardware, precision, mean_ms,
    (ci95_high_ns - ci95_low_ns) / 2e6 AS half_interval_ms,
    recorded_at, timed_module_digest, timed_inputs
FROM candidates
WHERE NOT carried_over
-- A failure is repeated at each revision, so only its first is kept.
QUALIFY status = 'passed'
    OR row_number() OVER (
        PARTITION BY source, external_id, status, mean_ms, timed_module_digest ORDER BY observed_at
    ) = 1
ORDER BY observed_at DESC, source, host, mode
