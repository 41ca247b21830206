-- The dense rank of each run that competes. A `contest` is one host and one comparison key.
SELECT
    row_id,
    CAST(dense_rank() OVER (PARTITION BY contest ORDER BY mean_ns) AS BIGINT) AS rank
FROM entries
WHERE contest IS NOT NULL
