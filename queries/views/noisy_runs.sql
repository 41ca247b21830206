-- One row per passed run and reason not to trust it as a baseline.
--
-- reason: `high_std` (`std` above a tenth of the mean), `outlier` (`max` above twice the mean), `launch_overhead` (a mean under 0.1 ms) or `few_trials` (under five).
WITH passed AS (
    SELECT * FROM runs WHERE status = 'passed'
),

-- Whole nanoseconds are compared, so that a run exactly at a threshold is not over it by rounding.
flagged AS (
    SELECT *, 'high_std' AS reason FROM passed WHERE 10 * std_ns > mean_ns
    UNION ALL
    SELECT *, 'outlier' AS reason FROM passed WHERE max_ns > 2 * mean_ns
    UNION ALL
    SELECT *, 'launch_overhead' AS reason FROM passed WHERE mean_ns < 100000
    UNION ALL
    SELECT *, 'few_trials' AS reason FROM passed WHERE samples < 5
)

SELECT source, host, mode, level, problem_id, problem, reason, mean_ms, std_ms, max_ms, external_id
FROM flagged
