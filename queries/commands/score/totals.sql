-- As in KernelBench, the headline figures are those of each problem's sample 0.
SELECT
    count(DISTINCT problem_id) AS problems,
    count(*) FILTER (WHERE sample_id = 0) AS evaluated,
    count(*) FILTER (WHERE sample_id = 0 AND compiled) AS compiled,
    count(*) FILTER (WHERE sample_id = 0 AND correct) AS correct,
    count(speedup) FILTER (WHERE sample_id = 0) AS timed,
    exp(avg(ln(speedup)) FILTER (WHERE sample_id = 0)) AS geomean_speedup,
    exp(avg(ln(speedup))) AS geomean_speedup_all_samples,
    count(DISTINCT CASE WHEN drift IN ('code', 'inputs') THEN problem_id END) AS drifted_baselines,
    count(DISTINCT CASE WHEN drift = 'unknown' THEN problem_id END) AS assumed_baselines,
    count(*) FILTER (WHERE runtime_ms IS NOT NULL AND hardware IS NULL) AS samples_without_hardware,
    count(DISTINCT CASE WHEN baseline_hardware IS NULL THEN problem_id END) AS baselines_without_hardware
FROM scored
