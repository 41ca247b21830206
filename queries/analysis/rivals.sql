-- For each of `subjects`, the other runs that it is ranked against, among `peers`.
WITH pairs AS (
    SELECT
        subjects.source AS subject_source,
        subjects.external_id AS subject,
        peers.source,
        peers.revision,
        peers.external_id,
        peers.host,
        peers.mode,
        peers.hardware,
        peers.rank,
        peers.recorded_at,
        peers.mean_ms,
        subjects.mean_ms AS subject_ms,
        margin_ms(peers.mean_ms, peers.std_ms, peers.samples) AS margin_ms,
        margin_ms(subjects.mean_ms, subjects.std_ms, subjects.samples) AS subject_margin_ms,
        subjects.timed_module_digest IS NOT DISTINCT FROM peers.timed_module_digest AS is_paired
    FROM subjects
    JOIN peers USING (source, revision, host, comparison_key)
    WHERE peers.external_id <> subjects.external_id
)

SELECT
    *,
    CASE WHEN is_paired THEN subject_ms / mean_ms END AS speedup,
    CASE WHEN is_paired THEN verdict(mean_ms, margin_ms, subject_ms, subject_margin_ms) END AS verdict
FROM pairs
ORDER BY rank, mode
