-- One row per host, compiled mode and level: how it fares against eager, and on how many problems.
--
-- problems: How many problems the host has in this mode or in `torch`.
-- paired: How many of them are in `speedups`.
-- left_out: The rest: missing or not passed on one side, or timed on other hardware or another module.
-- geomean_speedup: The geometric mean of the paired problems' speedups.
-- faster: How many paired problems are faster in this mode.
-- same: How many are the same.
-- slower: How many are slower.
WITH eager AS (
    SELECT * FROM paired_runs WHERE mode = 'torch'
),

compiled AS (
    SELECT * FROM paired_runs WHERE mode LIKE 'torch-compile-%'
),

-- The pairs of `speedups`, and beside them the runs that found no partner.
judged AS (
    SELECT
        compiled.source,
        compiled.host,
        compiled.mode,
        compiled.level,
        eager.problem IS NULL AS lacks_eager,
        eager.mean_ms / compiled.mean_ms AS speedup,
        CASE
            WHEN compiled.code_key = eager.code_key
                AND compiled.precision_key = eager.precision_key
                AND (compiled.gpu_key IS NOT DISTINCT FROM eager.gpu_key)
                THEN verdict(compiled.mean_ms, compiled.margin_ms, eager.mean_ms, eager.margin_ms)
        END AS verdict
    FROM eager
    RIGHT JOIN compiled USING (source, host, level, problem)
),

totals AS (
    SELECT
        source,
        host,
        mode,
        level,
        count(*) FILTER (WHERE lacks_eager) AS without_eager,
        count(verdict) AS paired,
        exp(avg(ln(speedup)) FILTER (WHERE verdict IS NOT NULL)) AS geomean_speedup,
        count(*) FILTER (WHERE verdict = 'faster') AS faster,
        count(*) FILTER (WHERE verdict = 'same') AS same,
        count(*) FILTER (WHERE verdict = 'slower') AS slower
    FROM judged
    GROUP BY source, host, mode, level
),

eager_totals AS (
    SELECT source, host, level, count(*) AS with_eager
    FROM eager
    GROUP BY source, host, level
)

SELECT
    totals.source,
    totals.host,
    totals.mode,
    totals.level,
    geomean_speedup,
    faster,
    same,
    slower,
    coalesce(with_eager, 0) + without_eager - paired AS left_out,
    paired,
    coalesce(with_eager, 0) + without_eager AS problems
FROM eager_totals
RIGHT JOIN totals USING (source, host, level)
ORDER BY 1, 2, 3, 4
