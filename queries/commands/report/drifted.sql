-- The first drifted runs, each with how many there are in all.
SELECT * REPLACE (CASE WHEN tip_drift IN ('code', 'inputs') THEN tip_drift ELSE drift END AS drift), count(*) OVER () AS total
FROM drifted_runs
ORDER BY drift DESC, level, problem_id, source, external_id
LIMIT 200
