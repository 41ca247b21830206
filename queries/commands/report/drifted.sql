-- The first drifted runs of the heads, each with how many there are in all.
SELECT
    source, host, mode, level, problem, external_id, recorded_at,
    CASE WHEN tip_drift IN ('code', 'inputs') THEN tip_drift ELSE drift END AS drift,
    count(*) OVER () AS total
FROM tip_runs
LEFT SEMI JOIN (SELECT source AS head_source, revision AS head FROM revisions WHERE is_head)
    ON source = head_source AND revision = head
WHERE drift IN ('code', 'inputs') OR tip_drift IN ('code', 'inputs')
ORDER BY drift DESC, level, problem_id, source, external_id
LIMIT 200
