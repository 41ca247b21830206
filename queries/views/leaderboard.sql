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
-- fast_1_unflagged: `fast_1` without the flagged samples. It orders the rows.
-- hardware: The GPUs that the samples ran on.
-- precision: What the samples ran in.
-- precision_from: `flag`, `samples`, `config`, or `default` where nothing states one.
-- baseline_hardware: The GPUs that the baseline was timed on.
-- baseline_precision: What the baseline was timed in.
-- caveats: All that a reader of these figures should know. Null if there is nothing.
-- known_faults: The problems among them that have a known fault. Null if there are none.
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
        exp(avg(ln(speedup))) AS geomean_speedup,
        CAST(count(*) FILTER (WHERE speedup > 1 AND flags IS NULL) AS DOUBLE) / count(*) AS fast_1_unflagged,
        array_agg(DISTINCT hardware) FILTER (WHERE hardware IS NOT NULL) AS gpus,
        array_agg(DISTINCT baseline_hardware) FILTER (WHERE baseline_hardware IS NOT NULL) AS baseline_gpus,
        array_agg(DISTINCT baseline_precision) AS baseline_precisions,
        array_agg(problem_id) FILTER (WHERE known_fault IS NOT NULL) AS faulty
    FROM scored_samples
    WHERE is_first
    GROUP BY source, experiment, level, mode
),

-- A note may have withdrawn a baseline since the experiment was stored.
doubts AS (
    SELECT
        source,
        experiment,
        level,
        mode,
        max(caveats) AS stored_caveats,
        count(*) FILTER (WHERE withdrawn) AS left_out
    FROM baselines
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
    wilson.mode,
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
    baseline_revision,
    fast_1_unflagged,
    array_to_string(array_sort(gpus), ', ') AS hardware,
    coalesce(precision, 'fp32') AS precision,
    precision_from,
    array_to_string(array_sort(baseline_gpus), ', ') AS baseline_hardware,
    array_to_string(array_sort(baseline_precisions), ', ') AS baseline_precision,
    nullif(
        concat_ws(
            '. ',
            stored_caveats,
            CASE WHEN left_out > 0 THEN concat('withdrawn baselines are left out: ', left_out) END,
            'known faults in the problems ' || array_to_string(array_sort(faulty), ', '),
            CASE WHEN precision_from IS NULL THEN 'an older kernlake scored it and kept no caveats; `run --evals` checks it again' END
        ),
        ''
    ) AS caveats,
    array_to_string(array_sort(faulty), ', ') AS known_faults
FROM wilson
JOIN experiments USING (source, experiment, level)
JOIN doubts USING (source, experiment, level, mode)
ORDER BY level, mode, fast_1_unflagged DESC, fast_1 DESC, fast_0 DESC, experiment, source
