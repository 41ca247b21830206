-- For each of `subjects`, the newest measurements of the same module and mode on other hosts and
-- at other revisions, among `candidates`.
WITH numbered AS (
    SELECT
        source, revision, host, mode, level, problem, hardware, precision, observed_at, recorded_at, timed_module_digest,
        mean_ms, std_ms, samples,
        row_number() OVER (
            PARTITION BY timed_module_digest, mode, coalesce(precision, 'fp32')
            ORDER BY observed_at DESC, source, host
        ) AS recency,
        count(*) OVER (PARTITION BY timed_module_digest, mode, coalesce(precision, 'fp32')) AS measurements
    FROM candidates
),

pairs AS (
    SELECT
        subjects.source AS subject_source,
        subjects.external_id AS subject,
        other.*,
        subjects.mean_ms AS subject_ms,
        margin_ms(other.mean_ms, other.std_ms, other.samples) AS margin_ms,
        margin_ms(subjects.mean_ms, subjects.std_ms, subjects.samples) AS subject_margin_ms
    FROM subjects
    JOIN numbered AS other USING (timed_module_digest, mode)
    WHERE other.recency <= 12
        AND subjects.status = 'passed'
        AND same_precision(subjects.precision, other.precision)
        -- The subject's own measurement, which may stand at an earlier revision.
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
    -- Put together here, as the stored column is among the largest to read.
    concat_ws('/', host, mode, level, problem) AS external_id,
    subject_ms / mean_ms AS speedup,
    verdict(mean_ms, margin_ms, subject_ms, subject_margin_ms) AS verdict
FROM pairs
ORDER BY recency
