-- The dense rank of each run that competes: how many distinct means of its contest are no higher than its own.
-- A `contest` is one comparison key and one timed code, in one host's part.
--
-- This is `dense_rank() OVER (PARTITION BY part, contest ORDER BY mean_ns)`, which is slow over so many
-- partitions of a few rows each.
WITH means AS (
    SELECT DISTINCT part, contest, mean_ns
    FROM entries
    WHERE contest IS NOT NULL
)

SELECT entries.row_id, count(*) AS rank
FROM means
JOIN entries USING (part, contest)
WHERE means.mean_ns <= entries.mean_ns
GROUP BY entries.row_id
