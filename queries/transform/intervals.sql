-- Nanoseconds and the mean's 95% interval, one row for each row of `entries` and in its order.
--
-- KernelIndex's digests depend on the order of the arithmetic: milliseconds as doubles first, then
-- multiply, then round. Only the lower end is clamped.
WITH widths AS (
    SELECT
        *,
        CASE WHEN is_usable THEN 1e6 END AS ns_per_ms,
        CASE WHEN is_passed THEN 1.96 * std_ms / sqrt(CAST(samples AS DOUBLE)) END AS half_ms
    FROM entries
)

SELECT
    CAST(round(mean_ms * ns_per_ms) AS BIGINT) AS mean_ns,
    CAST(round(std_ms * ns_per_ms) AS BIGINT) AS std_ns,
    CAST(round(min_ms * ns_per_ms) AS BIGINT) AS min_ns,
    CAST(round(max_ms * ns_per_ms) AS BIGINT) AS max_ns,
    -- Not `greatest`, which would skip the null of a run that did not pass.
    CAST(round(CASE WHEN mean_ms - half_ms < min_ms THEN min_ms ELSE mean_ms - half_ms END * 1e6) AS BIGINT)
        AS ci95_low_ns,
    CAST(round((mean_ms + half_ms) * 1e6) AS BIGINT) AS ci95_high_ns
FROM widths
