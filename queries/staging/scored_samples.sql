-- Each problem of `baselines` that has a usable time, with each of its samples. Every score starts here.
--
-- A problem with no sample has one row, which is not correct. So `is_first` holds once for each problem.
WITH standing AS (
    SELECT *
    FROM baselines
    WHERE status IN ('passed', 'incomplete')
        AND problem_id IS NOT NULL
        AND precision IS NOT NULL
        AND NOT withdrawn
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
        base.timed_code_digest,
        base.drift,
        experiments.baseline_source,
        experiments.precision AS sample_precision,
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
    JOIN experiments
        ON experiments.source = base.source AND experiments.experiment = base.experiment AND experiments.level = base.level
    LEFT JOIN stored_samples AS made
        ON made.source = base.source
        AND made.experiment = base.experiment
        AND made.level = base.level
        AND made.problem_id = base.problem_id
),

-- By the code, and for a baseline without a module, by the name.
faults AS (
    SELECT fault_key, min(fault) AS when_compiled, min(fault) FILTER (WHERE fault <> 'never_compiled') AS when_eager
    FROM (
        SELECT timed_code_digest AS fault_key, fault FROM known_faults
        UNION ALL
        SELECT concat_ws('/', level, problem) AS fault_key, fault FROM known_faults
    )
    GROUP BY fault_key
),

-- The floors are those of the samples' GPU and precision. If the inputs have changed, it is not known what they ran on.
with_limits AS (
    SELECT
        joined.*,
        floor_ms(bytes, byte_rate, product_flops, product_rate, layer_flops, layer_rate) AS floor_ms,
        correct AND runtime_ms < floor_ms(bytes - l2_bytes, byte_rate, product_flops, top_rate, layer_flops, top_rate)
            AS is_under_floor,
        CASE WHEN mode = 'torch' THEN when_eager ELSE when_compiled END AS known_fault
    FROM joined
    LEFT JOIN work
        ON work_code = CASE WHEN drift <> 'inputs' THEN timed_code_digest END
        AND work_precision = coalesce(sample_precision, 'fp32')
    LEFT JOIN rates
        ON rate_gpu = gpu_name(baseline_source, coalesce(hardware, baseline_hardware))
        AND rate_precision = coalesce(sample_precision, 'fp32')
    LEFT JOIN faults ON fault_key = coalesce(timed_code_digest, concat_ws('/', level, problem))
),

-- A flag belongs to the sample, so in every mode it goes by the speedup over eager, if there is one.
judged AS (
    SELECT
        *,
        max(CASE WHEN mode = 'torch' THEN speedup END)
            OVER (PARTITION BY source, experiment, level, problem_id, sample_id) AS eager_speedup
    FROM with_limits
)

SELECT
    *,
    baseline_ms / nullif(floor_ms, 0) AS room,
    sample_flags(excessive_speedup, coalesce(eager_speedup, speedup), is_under_floor) AS flags
FROM judged
