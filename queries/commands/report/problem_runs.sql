-- Every stored run of the problems of `subjects`.
SELECT run_history.*
FROM (SELECT DISTINCT level, problem FROM subjects)
JOIN run_history USING (level, problem)
