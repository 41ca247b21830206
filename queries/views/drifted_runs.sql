-- One row per run whose module changed after it was timed, by its own revision or by the branch's tip.
--
-- tip_drift: As `drift`, but against the module at the branch's newest commit.
-- tip_inputs: That module's inputs.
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
    runs.external_id,
    runs.tip_drift,
    runs.tip_inputs
FROM tip_runs AS runs
LEFT JOIN head_workloads AS workloads USING (workload_digest)
WHERE runs.drift IN ('code', 'inputs') OR runs.tip_drift IN ('code', 'inputs')
