-- For each threshold, the share of problems whose sample 0 is correct, timed and strictly faster.
WITH best AS (
    SELECT problem_id, max(speedup) FILTER (WHERE sample_id = 0) AS speedup
    FROM scored
    GROUP BY problem_id
)

SELECT p, CAST(count(*) FILTER (WHERE speedup > p) AS DOUBLE) / count(*) AS share
FROM thresholds
CROSS JOIN best
GROUP BY p
ORDER BY p
