-- For each of `subjects`, the newest measurements of the same module and mode on other hosts and
-- at other revisions. `subjects` and `history` are paired runs.
WITH measured AS (
    SELECT *
    FROM history
    WHERE status = 'passed' AND NOT carried_over AND moved_from IS NULL
    -- A fork or a rewrite repeats a measurement.
    QUALIFY measurement_id IS NULL OR row_number() OVER (PARTITION BY measurement_id ORDER BY observed_at, source) = 1
),

-- A count over a whole window would hold all of history in memory. The oldest row's number says as much.
numbered AS (
    SELECT
        source, revision, external_id, measurement_id, host, mode, hardware, observed_at, recorded_at, mean_ms, std_ms, margin_ms,
        l2_cache, warmups, timer, code_key_across_hosts, precision_key_across_hosts,
        row_number() OVER newest_first AS recency,
        lead(host) OVER newest_first IS NULL AS is_oldest
    FROM measured
    WINDOW newest_first AS (
        PARTITION BY code_key_across_hosts, mode, precision_key_across_hosts ORDER BY observed_at DESC, source, host
    )
),

counted AS (
    SELECT *, max(recency) OVER (PARTITION BY code_key_across_hosts, mode, precision_key_across_hosts) AS measurements
    FROM numbered
    WHERE recency <= 12 OR is_oldest
),

pairs AS (
    SELECT
        subjects.source AS subject_source,
        subjects.external_id AS subject,
        other.*,
        protocol_difference(other.l2_cache, subjects.l2_cache, other.warmups, subjects.warmups, other.timer, subjects.timer)
            AS protocol_difference,
        subjects.mean_ms AS subject_ms,
        subjects.margin_ms AS subject_margin_ms
    FROM subjects
    JOIN counted AS other USING (code_key_across_hosts, mode, precision_key_across_hosts)
    WHERE other.recency <= 12
        AND subjects.status = 'passed'
        -- The subject's own measurement, which may stand at an earlier revision.
        AND NOT coalesce(other.measurement_id = subjects.moved_from, false)
        AND NOT coalesce(other.measurement_id = subjects.measurement_id, false)
        AND NOT (
            other.source = subjects.source
            AND other.host = subjects.host
            AND other.mean_ms = subjects.mean_ms
            AND other.std_ms = subjects.std_ms
            AND (other.recorded_at IS NOT DISTINCT FROM subjects.recorded_at)
        )
)

SELECT
    *,
    subject_ms / mean_ms AS speedup,
    verdict(mean_ms, margin_ms, subject_ms, subject_margin_ms) AS verdict
FROM pairs
ORDER BY recency
