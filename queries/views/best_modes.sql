-- One row per host, problem and precision: the fastest mode, and the modes that are the same as it.
--
-- best_mode: The ranked mode with the lowest mean, among those that can be paired with `torch`.
-- mean_ms: Its mean.
-- same_modes: The other modes whose verdict against it is `same`.
-- modes: How many modes were compared.
-- left_out: How many were not: not ranked, withdrawn, or timed on other hardware, another module or another precision.
WITH pairs AS (
    -- Each ranked run beside every run of its problem, itself included.
    SELECT
        own.*,
        other.mode AS other_mode,
        other.rank IS NOT NULL AS is_ranked,
        other.rank IS NOT NULL
            AND own.code_key = other.code_key
            AND own.precision_key = other.precision_key
            AND (own.gpu_key IS NOT DISTINCT FROM other.gpu_key) AS competes,
        other.mean_ms < own.mean_ms OR (other.mean_ms = own.mean_ms AND other.mode < own.mode) AS is_ahead,
        verdict(other.mean_ms, other.margin_ms, own.mean_ms, own.margin_ms) = 'same' AS is_same
    FROM paired_runs AS own
    JOIN paired_runs AS other USING (source, host, level, problem)
    WHERE own.rank IS NOT NULL
)

SELECT
    source,
    host,
    level,
    problem_id,
    problem,
    hardware,
    mode AS best_mode,
    mean_ms,
    array_sort(array_remove(array_agg(other_mode) FILTER (WHERE competes AND is_same), mode)) AS same_modes,
    count(*) FILTER (WHERE competes) AS modes,
    count(*) FILTER (WHERE NOT competes) AS left_out,
    precision
FROM pairs
GROUP BY source, host, level, problem_id, problem, hardware, mode, mean_ms, precision
HAVING NOT bool_or(competes AND is_ahead)
    -- The best must compete with the eager run, which sorts first, or without one with the first mode.
    AND min(other_mode) FILTER (WHERE competes) = min(other_mode) FILTER (WHERE is_ranked)
