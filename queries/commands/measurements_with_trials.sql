-- Where the trials of each measurement are, file by file.
SELECT source, revision, file, level, problem, measurement_id
FROM measurements
WHERE steady_ms IS NOT NULL
ORDER BY source, observed_at, revision, file, level, problem_id, problem
