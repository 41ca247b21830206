-- For each of `subjects`, the other runs that it is ranked against, among `peers`. Both are paired runs.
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
        peers.margin_ms,
        subjects.margin_ms AS subject_margin_ms,
        protocol_difference(peers.l2_cache, subjects.l2_cache, peers.warmups, subjects.warmups, peers.timer, subjects.timer)
            AS protocol_difference,
        subjects.code_key = peers.code_key AS is_paired
    FROM subjects
    JOIN peers USING (source, revision, host, comparison_key, precision_key)
    WHERE peers.external_id <> subjects.external_id AND peers.status = 'passed' AND subjects.status = 'passed'
)

SELECT
    *,
    CASE WHEN is_paired THEN subject_ms / mean_ms END AS speedup,
    CASE WHEN is_paired THEN verdict(mean_ms, margin_ms, subject_ms, subject_margin_ms) END AS verdict
FROM pairs
ORDER BY rank, mode
