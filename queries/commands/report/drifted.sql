-- The first drifted runs, each with how many there are in all.
SELECT *, count(*) OVER () AS total
FROM drifted_runs
ORDER BY drift DESC, level, problem_id, source, external_id
LIMIT 200
