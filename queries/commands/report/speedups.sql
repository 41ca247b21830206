-- The speedups of the hosts of `subjects`, each mode from its lowest up.
SELECT speedups.*
FROM (SELECT DISTINCT source, host FROM subjects)
JOIN speedups USING (source, host)
ORDER BY speedups.source, speedups.host, mode, speedup, level, problem
