-- What became of each run between `old_runs` and `new_runs`, the paired runs of two revisions of one source.
WITH joined AS (
    SELECT
        coalesce(new.external_id, old.external_id) AS external_id,
        old.status AS old_status,
        new.status AS new_status,
        old.mean_ms AS old_ms,
        new.mean_ms AS new_ms,
        old.drift = 'unknown' OR new.drift = 'unknown' AS is_assumed,
        -- The same timing as before, which its module has since left behind or come back to.
        (old.mean_ms IS NOT DISTINCT FROM new.mean_ms) AND old.status = new.status
            AND old.module_digest <> new.module_digest
            AND (old.drift IN ('code', 'inputs') OR new.drift IN ('code', 'inputs')) AS has_drifted,
        old.code_key <> new.code_key
            -- A failed entry states no precision.
            OR (old.precision_key <> new.precision_key AND old.status = 'passed' AND new.status = 'passed')
            AS timed_another_problem,
        old.gpu_key <> new.gpu_key AS has_other_hardware,
        verdict(new.mean_ms, new.margin_ms, old.mean_ms, old.margin_ms) AS verdict
    FROM old_runs AS old
    FULL JOIN new_runs AS new ON old.external_id = new.external_id
),
-- A changed problem comes before any judgement of time or status, so it is never a regression.
classified AS (
    SELECT
        *,
        CASE
            WHEN old_status = 'withdrawn' OR new_status = 'withdrawn' THEN 'withdrawn'
            WHEN old_status IS NULL THEN 'added'
            WHEN new_status IS NULL THEN 'removed'
            WHEN timed_another_problem OR has_drifted THEN 'problem_changed'
            WHEN old_status = 'passed' AND new_status <> 'passed' THEN 'newly_failing'
            WHEN old_status <> 'passed' AND new_status = 'passed' THEN 'newly_passing'
            WHEN has_other_hardware THEN 'hardware_changed'
            ELSE coalesce(verdict, 'same')
        END AS change
    FROM joined
)
SELECT
    external_id,
    external_id AS old_id,
    external_id AS new_id,
    change,
    old_status,
    new_status,
    old_ms,
    new_ms,
    CASE WHEN change IN ('faster', 'same', 'slower') THEN verdict END AS verdict,
    CASE WHEN change IN ('faster', 'slower') THEN new_ms / old_ms END AS time_ratio,
    is_assumed AND change IN ('faster', 'same', 'slower') AS is_assumed
FROM classified
