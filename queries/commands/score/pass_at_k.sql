-- The unbiased chance that one of k samples is correct: the mean of 1 - C(n - c, k) / C(n, k).
--
-- n is the most samples that any problem has, since a missing result counts as incorrect. The ratio
-- is the product of (n - c - i) / (n - i) over the draws i = 0 .. k - 1, taken as a sum of logs.
WITH problems AS (
    SELECT problem_id, count(sample_id) AS samples, count(*) FILTER (WHERE correct) AS c
    FROM scored
    GROUP BY problem_id
),

draws AS (
    SELECT n, k, unnest(range(k)) AS i
    FROM (SELECT max(samples) AS n FROM problems)
    CROSS JOIN (SELECT unnest([1, 2, 3, 4, 5, 8, 10, 16, 20, 32, 50, 64, 100]) AS k)
    WHERE n > 1 AND k <= n
),

chances AS (
    SELECT
        n,
        k,
        CASE
            WHEN n - c < k THEN 1.0
            ELSE 1.0 - exp(sum(ln(CAST(greatest(n - c - i, 1) AS DOUBLE) / (n - i))))
        END AS chance
    FROM problems
    CROSS JOIN draws
    GROUP BY problem_id, c, n, k
)

SELECT n, k, avg(chance) AS chance
FROM chances
GROUP BY n, k
ORDER BY k
