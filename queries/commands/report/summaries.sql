-- The summaries of the hosts of `subjects`.
SELECT speedup_summary.*
FROM (SELECT DISTINCT source, host FROM subjects)
JOIN speedup_summary USING (source, host)
ORDER BY speedup_summary.source, speedup_summary.host, mode, level
