-- The problem ids that `baseline` has more than once, which samples cannot be joined to.
SELECT problem_id
FROM baseline
WHERE status = 'passed' AND problem_id IS NOT NULL
GROUP BY problem_id
HAVING count(*) > 1
ORDER BY problem_id
