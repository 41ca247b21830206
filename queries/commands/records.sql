-- The runs `subjects`, in the order of their pages.
SELECT *, (ci95_high_ns - ci95_low_ns) / 2e6 AS half_interval_ms
FROM subjects
ORDER BY source, host, mode, level, problem_id, problem
