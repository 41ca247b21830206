-- One row per run whose module changed after it was timed.
SELECT
    runs.source,
    runs.host,
    runs.mode,
    runs.level,
    runs.problem_id,
    runs.problem,
    runs.drift,
    runs.recorded_at,
    runs.recorded_revision,
    runs.timed_inputs,
    workloads.module_inputs,
    runs.timed_module_digest,
    runs.module_digest,
    runs.external_id
FROM runs
LEFT JOIN head_workloads AS workloads USING (workload_digest)
WHERE runs.drift IN ('code', 'inputs')
