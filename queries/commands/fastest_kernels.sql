-- The fastest correct kernels for the problem `$problem_id` of `$level`.
SELECT samples.*, model, precision, baseline_host
FROM samples
JOIN experiments USING (source, experiment, level)
WHERE samples.level = $level AND problem_id = CAST($problem_id AS BIGINT) AND correct AND runtime_ms IS NOT NULL
ORDER BY runtime_ms, samples.experiment, sample_id
LIMIT 10
