-- What the paired runs `runs` add to the series of their source: each new measurement, each failure, and where
-- each series stands after a move and at the revision $head.
SELECT
    revision, host, mode, level, problem, code_key, precision_key, gpu_key, file, timed_inputs, recorded_revision,
    status IN ('passed', 'withdrawn') AS has_passed,
    status = 'passed' AND NOT carried_over AND moved_from IS NULL AS is_point,
    NOT carried_over AND moved_from IS NOT NULL AS has_moved,
    status = 'withdrawn' AND NOT carried_over AS is_withdrawn,
    CASE WHEN is_expected(measurement_id) THEN measurement_id END AS expected_id,
    unstalled_ms,
    environment_digest, l2_cache, warmups, timer
FROM runs
WHERE NOT carried_over OR revision = $head
