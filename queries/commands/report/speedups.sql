-- The speedups of each host and mode, from the lowest up.
SELECT * FROM speedups ORDER BY source, host, mode, speedup, level, problem
