-- The rows of `offered` that the dataset lacks. It has neither their file nor a run with their numbers.
--
-- Failures look alike whenever they happen. So a file of nothing else is old only if its host has it at a head, or
-- at the revision $base, which the sitting's branch started from.
WITH timed_files AS (
    SELECT digest FROM stored_files WHERE usable > 0
),
inherited_files AS (
    SELECT digest, host FROM head_files
    UNION ALL
    SELECT digest, host FROM stored_files WHERE revision = $base
),
in_new_files AS (
    SELECT offered.*
    FROM offered
    LEFT ANTI JOIN timed_files ON timed_files.digest = offered.file_digest
    LEFT ANTI JOIN inherited_files ON inherited_files.digest = offered.file_digest AND inherited_files.host = offered.host
),
timed_runs AS (
    SELECT * FROM recorded_runs WHERE status IN ('passed', 'incomplete')
)

SELECT in_new_files.*
FROM in_new_files
LEFT ANTI JOIN timed_runs USING (mode, level, problem, mean_ms, std_ms, min_ms, max_ms)
ORDER BY host, mode, level, length(split_part(problem, '_', 1)), problem
