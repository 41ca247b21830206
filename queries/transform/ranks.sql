-- The dense rank of each run that competes: how many distinct means of its contest are no higher
-- than its own. A `contest` is one host, one comparison key and one timed code.
--
-- This is `dense_rank() OVER (PARTITION BY contest ORDER BY mean_ns)`, which takes five times as
-- long over so many partitions of a few rows each.
WITH means AS (
    SELECT DISTINCT contest, mean_ns
    FROM entries
    WHERE contest IS NOT NULL
)

SELECT entries.row_id, count(*) AS rank
FROM means
JOIN entries ON entries.contest = means.contest AND means.mean_ns <= entries.mean_ns
GROUP BY entries.row_id
