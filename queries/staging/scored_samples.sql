-- Each problem of `baselines` that has a usable time, with each of its samples. Every score starts here.
--
-- A problem with no sample has one row, which is not correct. So `is_first` holds once for each problem.
WITH standing AS (
    SELECT *
    FROM baselines
    WHERE status IN ('passed', 'incomplete')
        AND problem_id IS NOT NULL
        AND precision IS NOT NULL
        AND NOT (is_withdrawn(measurement_id) OR is_withdrawn(moved_from))
),

joined AS (
    SELECT
        base.source,
        base.experiment,
        base.level,
        base.mode,
        base.problem_id,
        base.problem,
        base.mean_ms AS baseline_ms,
        base.hardware AS baseline_hardware,
        base.precision AS baseline_precision,
        made.hardware,
        made.sample_id,
        made.runtime_ms,
        made.ref_runtime_ms,
        made.excessive_speedup,
        coalesce(made.is_first, true) AS is_first,
        coalesce(made.compiled, false) AS compiled,
        coalesce(made.correct, false) AS correct,
        CASE WHEN made.correct THEN base.mean_ms / made.runtime_ms END AS speedup,
        verdict(
            made.runtime_ms,
            margin_ms(made.runtime_ms, made.std_ms, made.trials),
            base.mean_ms,
            margin_ms(base.mean_ms, base.std_ms, base.samples)
        ) AS verdict
    FROM standing AS base
    LEFT JOIN stored_samples AS made USING (source, experiment, level, problem_id)
),

-- A flag belongs to the sample, so in every mode it goes by the speedup over eager, if there is one.
judged AS (
    SELECT
        *,
        max(CASE WHEN mode = 'torch' THEN speedup END)
            OVER (PARTITION BY source, experiment, level, problem_id, sample_id) AS eager_speedup
    FROM joined
)

SELECT *, sample_flags(excessive_speedup, coalesce(eager_speedup, speedup)) AS flags
FROM judged
