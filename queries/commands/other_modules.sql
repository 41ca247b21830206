-- How many problems of the paired runs `runs` were timed on more than one module.
SELECT count(*) AS problems
FROM (SELECT 1 FROM runs WHERE status = 'passed' GROUP BY level, problem HAVING count(DISTINCT code_key) > 1)
