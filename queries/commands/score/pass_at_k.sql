-- The unbiased chance that one of k samples is correct: the mean of 1 - C(n - c, k) / C(n, k), where a
-- problem has n samples and c correct ones. The ratio is the product of (n - c - i) / (n - i) over the
-- draws i = 0 .. k - 1, taken as a sum of logs.
--
-- A missing result is one incorrect sample, so it counts for k = 1 only.
WITH problems AS (
    SELECT problem_id, count(*) AS n, count(*) FILTER (WHERE correct) AS c
    FROM scored_samples
    WHERE mode = $mode
    GROUP BY problem_id
),

draws AS (
    SELECT k, unnest(range(k)) AS i
    FROM (SELECT unnest([1, 2, 3, 4, 5, 8, 10, 16, 20, 32, 50, 64, 100]) AS k)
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
    JOIN draws ON k <= n
    GROUP BY problem_id, c, n, k
)

SELECT k, avg(chance) AS chance, count(*) AS problems, max(n) AS most_samples
FROM chances
GROUP BY k
ORDER BY k
