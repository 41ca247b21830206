-- The problems that have `samples` but were not `scored`.
SELECT DISTINCT problem_id FROM samples LEFT ANTI JOIN scored USING (problem_id) ORDER BY problem_id
