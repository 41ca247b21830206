-- One row per run of each host, at the newest revision that has the host.
--
-- tip_drift: As `drift`, but against the module at the branch's newest commit.
SELECT
    runs.*,
    drift_against(drift, timed_module_assumed, timed_code_digest, timed_inputs, tip.code_digest, tip.module_inputs)
        AS tip_drift
FROM tip_modules AS tip
RIGHT JOIN newest_runs AS runs ON tip.source = runs.source AND tip.level = runs.level AND tip.problem = runs.problem
