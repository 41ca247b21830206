-- One row per host and mode of `runs`: its coverage, its age, and its speedup over all levels.
WITH counted AS (
    SELECT
        source,
        host,
        mode,
        count(*) AS runs,
        count(*) FILTER (WHERE status = 'passed') AS passed,
        min(coalesce(recorded_at, observed_at)) FILTER (WHERE status = 'passed') AS first_recorded_at,
        max(coalesce(recorded_at, observed_at)) FILTER (WHERE status = 'passed') AS last_recorded_at,
        bool_and(recorded_at IS NOT NULL) FILTER (WHERE status = 'passed') AS is_dated,
        min(hardware) AS hardware,
        min(coalesce(known_precision, 'unknown')) AS precision,
        max(coalesce(known_precision, 'unknown')) AS other_precision
    FROM (SELECT * REPLACE (CASE WHEN status = 'withdrawn' THEN 'passed' ELSE status END AS status) FROM paired_runs)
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
        sum(left_out) AS left_out,
        max(protocol_difference) AS protocol_difference
    FROM speedup_summary
    GROUP BY source, host, mode
)

SELECT counted.*, geomean_speedup, faster, same, slower, left_out, protocol_difference
FROM counted
LEFT JOIN sped USING (source, host, mode)
ORDER BY counted.source, counted.host, counted.mode
