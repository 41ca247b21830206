-- The first measurement at the new level of each of `onsets`, which are rows of `changes`.
SELECT measurement_id, runs.source, runs.revision, file, runs.level, runs.problem
FROM (SELECT revision, host, mode, level, problem, precision AS precision_key FROM onsets)
RIGHT SEMI JOIN runs USING (revision, host, mode, level, problem, precision_key)
WHERE status = 'passed'
