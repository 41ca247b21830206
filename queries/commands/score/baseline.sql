-- The rows of `timings` at one level.
SELECT problem_id, problem, status, mean_ms, hardware, drift FROM timings WHERE level = $level
