-- One row per generated kernel that was evaluated.
WITH eager AS (
    SELECT source, experiment, level, problem_id, sample_id, speedup AS speedup_today
    FROM scored_samples
    WHERE mode = 'torch'
)

-- A note may have withdrawn a baseline since the row was stored.
SELECT made.* REPLACE (speedup_today AS speedup, sample_flags(excessive_speedup, speedup_today) AS flags)
FROM stored_samples AS made
LEFT JOIN eager
    ON eager.source = made.source
    AND eager.experiment = made.experiment
    AND eager.level = made.level
    AND eager.problem_id = made.problem_id
    AND eager.sample_id = made.sample_id
