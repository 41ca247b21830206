-- Totals of `pairs` for each level, and last for all levels, with a null `level`.
SELECT
    level,
    count(verdict) AS paired,
    exp(avg(ln(speedup))) AS geomean_speedup,
    count(*) FILTER (WHERE verdict = 'faster') AS faster,
    count(*) FILTER (WHERE verdict = 'same') AS same,
    count(*) FILTER (WHERE verdict = 'slower') AS slower,
    count(*) - count(verdict) AS left_out
FROM pairs
GROUP BY ROLLUP (level)
ORDER BY level NULLS LAST
