-- The runs that are back after a failure or a gap, and slower than when they last passed in `earlier_runs`.
WITH returned AS (
    SELECT new_runs.*
    FROM classified
    JOIN new_runs USING (external_id)
    WHERE classified.change IN ('newly_passing', 'added', 'withdrawn') AND new_runs.status = 'passed'
),
last_good AS (
    SELECT DISTINCT ON (returned.external_id)
        returned.external_id,
        earlier.revision AS last_good_revision,
        earlier.mean_ms AS old_ms,
        returned.mean_ms AS new_ms,
        earlier.code_key = returned.code_key
            AND earlier.precision_key = returned.precision_key
            AND (earlier.gpu_key IS NOT DISTINCT FROM returned.gpu_key) AS is_paired,
        verdict(returned.mean_ms, returned.margin_ms, earlier.mean_ms, earlier.margin_ms) AS verdict
    FROM returned
    JOIN earlier_runs AS earlier ON earlier.external_id = returned.external_id
    JOIN revisions ON revisions.source = earlier.source AND revisions.revision = earlier.revision
    WHERE earlier.status = 'passed'
    ORDER BY returned.external_id, revisions.seq DESC
)
SELECT
    external_id,
    'slower' AS change,
    'passed' AS old_status,
    'passed' AS new_status,
    old_ms,
    new_ms,
    new_ms / old_ms AS time_ratio,
    last_good_revision
FROM last_good
WHERE is_paired AND verdict = 'slower'
