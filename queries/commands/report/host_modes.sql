-- One row per host and mode at the heads: its coverage, its age, and its speedup over all levels.
WITH counted AS (
    SELECT
        source,
        host,
        mode,
        count(*) AS runs,
        count(*) FILTER (WHERE status = 'passed') AS passed,
        max(recorded_at) AS recorded_at
    FROM runs
    GROUP BY source, host, mode
),

sped AS (
    SELECT
        source,
        host,
        mode,
        exp(sum(paired * ln(geomean_speedup)) / nullif(sum(paired), 0)) AS geomean_speedup,
        sum(faster) AS faster,
        sum(same) AS same,
        sum(slower) AS slower,
        sum(left_out) AS left_out
    FROM speedup_summary
    GROUP BY source, host, mode
)

SELECT counted.*, geomean_speedup, faster, same, slower, left_out
FROM counted
LEFT JOIN sped USING (source, host, mode)
ORDER BY counted.source, counted.host, counted.mode
