-- `runs`, each judged against its module at the branch's tip.
SELECT
    runs.*,
    drift_against(drift, timed_module_assumed, timed_code_digest, timed_inputs, tip.code_digest, tip.module_inputs)
        AS tip_drift,
    tip.module_inputs AS tip_inputs
FROM tip_modules AS tip
RIGHT JOIN runs ON tip.source = runs.source AND tip.level = runs.level AND tip.problem = runs.problem
