-- The problems of `baseline` that cannot be scored.
SELECT problem AS name FROM baseline WHERE status <> 'passed' OR problem_id IS NULL ORDER BY problem_id
