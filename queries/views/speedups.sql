-- One row per ranked run of another mode, beside its host's `torch` run on the same hardware.
WITH ranked AS (
    SELECT * FROM paired_runs WHERE rank IS NOT NULL
),

pairs AS (
    SELECT
        other.*,
        eager.mean_ms AS eager_ms,
        eager.margin_ms AS eager_margin_ms,
        protocol_difference(eager.l2_cache, other.l2_cache, eager.warmups, other.warmups, eager.timer, other.timer)
            AS protocol_difference
    FROM ranked AS eager
    JOIN ranked AS other USING (source, host, level, problem, code_key, precision_key)
    WHERE eager.mode = 'torch'
        AND other.mode <> 'torch'
        AND (other.gpu_key IS NOT DISTINCT FROM eager.gpu_key)
)

SELECT
    source,
    host,
    mode,
    level,
    problem_id,
    problem,
    hardware,
    eager_ms,
    mean_ms,
    eager_ms / mean_ms AS speedup,
    speedup_low(mean_ms, margin_ms, eager_ms, eager_margin_ms) AS speedup_low,
    speedup_high(mean_ms, margin_ms, eager_ms, eager_margin_ms) AS speedup_high,
    verdict(mean_ms, margin_ms, eager_ms, eager_margin_ms) AS verdict,
    precision,
    protocol_difference
FROM pairs
