-- One row per host and problem: the fastest mode, and the modes that are the same as it.
--
-- best_mode: The ranked mode with the lowest mean, among those that can be paired with `torch`.
-- mean_ms: Its mean.
-- same_modes: The other modes whose verdict against it is `same`.
-- modes: How many modes were compared.
-- left_out: How many were not: not ranked, or timed on other hardware or another module.
WITH timed AS (
    SELECT *, CASE WHEN rank IS NOT NULL THEN margin_ms(mean_ms, std_ms, samples) END AS margin_ms
    FROM runs
),

-- Only runs on the hardware and module of the eager run compete, or of the first mode without one.
anchors AS (
    SELECT DISTINCT ON (source, host, level, problem) source, host, level, problem, hardware, timed_module_digest
    FROM timed
    WHERE rank IS NOT NULL
    ORDER BY source, host, level, problem, mode
),

entrants AS (
    SELECT
        timed.*,
        timed.rank IS NOT NULL
            AND (timed.hardware IS NOT DISTINCT FROM anchors.hardware)
            AND (timed.timed_module_digest IS NOT DISTINCT FROM anchors.timed_module_digest) AS competes
    FROM anchors
    JOIN timed USING (source, host, level, problem)
),

best AS (
    SELECT DISTINCT ON (source, host, level, problem) source, host, level, problem, mode, hardware, mean_ms, margin_ms
    FROM entrants
    WHERE competes
    ORDER BY source, host, level, problem, mean_ms, mode
)

SELECT
    best.source,
    best.host,
    best.level,
    entrants.problem_id,
    best.problem,
    best.hardware,
    best.mode AS best_mode,
    best.mean_ms,
    array_sort(array_remove(
        array_agg(entrants.mode) FILTER (
            WHERE competes AND verdict(entrants.mean_ms, entrants.margin_ms, best.mean_ms, best.margin_ms) = 'same'
        ),
        best.mode
    )) AS same_modes,
    count(*) FILTER (WHERE competes) AS modes,
    count(*) FILTER (WHERE NOT competes) AS left_out
FROM best
JOIN entrants USING (source, host, level, problem)
GROUP BY best.source, best.host, best.level, entrants.problem_id, best.problem, best.hardware, best.mode, best.mean_ms
