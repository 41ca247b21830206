-- One row per experiment, level and baseline mode, from each problem's first sample.
--
-- source: The name of the folder of experiments.
-- problems: Those with a usable baseline, the denominator of every share.
-- evaluated: How many of them have a result. The others count as incorrect.
-- compiled: How many compiled.
-- correct: How many are correct.
-- timed: How many are correct and timed, which is what `geomean_speedup` covers.
-- flagged: How many of the correct ones have a flag.
-- within_noise: How many of the timed ones cannot be told from their baseline.
-- fast_0: The share that is correct and timed.
-- fast_1: The share that is correct and faster than the baseline.
-- fast_2: The share that is correct and more than twice as fast.
-- fast_1_low: The lower end of Wilson's 95% interval for `fast_1`.
-- fast_1_high: Its upper end.
-- geomean_speedup: The geometric mean of the speedups.
WITH counted AS (
    SELECT
        source,
        experiment,
        level,
        mode,
        count(*) AS problems,
        count(sample_id) AS evaluated,
        count(*) FILTER (WHERE compiled) AS compiled,
        count(*) FILTER (WHERE correct) AS correct,
        count(speedup) AS timed,
        count(flags) FILTER (WHERE correct) AS flagged,
        count(speedup) FILTER (WHERE verdict = 'same') AS within_noise,
        CAST(count(speedup) AS DOUBLE) / count(*) AS fast_0,
        CAST(count(*) FILTER (WHERE speedup > 1) AS DOUBLE) / count(*) AS fast_1,
        CAST(count(*) FILTER (WHERE speedup > 2) AS DOUBLE) / count(*) AS fast_2,
        exp(avg(ln(speedup))) AS geomean_speedup
    FROM scored_samples
    WHERE is_first
    GROUP BY source, experiment, level, mode
),

wilson AS (
    SELECT
        *,
        (fast_1 * problems + 1.96 * 1.96 / 2) / (problems + 1.96 * 1.96) AS centre,
        1.96 * sqrt(fast_1 * (1 - fast_1) * problems + 1.96 * 1.96 / 4) / (problems + 1.96 * 1.96) AS reach
    FROM counted
)

SELECT
    wilson.experiment,
    model,
    wilson.level,
    mode,
    problems,
    evaluated,
    compiled,
    correct,
    timed,
    flagged,
    within_noise,
    fast_0,
    fast_1,
    fast_2,
    CASE WHEN fast_1 = 0 THEN 0.0 ELSE centre - reach END AS fast_1_low,
    CASE WHEN fast_1 = 1 THEN 1.0 ELSE centre + reach END AS fast_1_high,
    geomean_speedup,
    wilson.source,
    baseline_host,
    baseline_revision
FROM wilson
JOIN experiments USING (source, experiment, level)
ORDER BY level, mode, fast_1 DESC, fast_0 DESC, experiment, source
