-- The problems of `baseline` that cannot be scored.
SELECT CASE WHEN status = 'withdrawn' THEN concat(problem, ' (withdrawn)') ELSE problem END AS name
FROM baseline WHERE status <> 'passed' OR problem_id IS NULL ORDER BY problem_id
