-- For each of `thresholds`, the share of problems whose first sample is correct, timed and strictly faster.
SELECT source, experiment, level, mode, p, CAST(count(*) FILTER (WHERE speedup > p) AS DOUBLE) / count(*) AS share
FROM thresholds
CROSS JOIN scored_samples
WHERE is_first
GROUP BY source, experiment, level, mode, p
ORDER BY level, mode, experiment, source, p
