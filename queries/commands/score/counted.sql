-- The rows of `scored_samples` that count: those of `experiments` whose problem lies in one of `ranges`,
-- as the flags `--evaluated`, `--common` and `--exclude-flagged` leave them.
WITH chosen AS (
    SELECT scored_samples.*
    FROM scored_samples
    LEFT SEMI JOIN experiments USING (source, experiment, level)
    LEFT SEMI JOIN ranges ON problem_id BETWEEN low AND high
),

entrants AS (
    SELECT level, mode, count(*) AS entrants
    FROM (SELECT DISTINCT source, experiment, level, mode FROM chosen)
    GROUP BY level, mode
),

evaluated_by_all AS (
    SELECT chosen.level, chosen.mode, problem_id
    FROM chosen
    JOIN entrants USING (level, mode)
    WHERE is_first
    GROUP BY chosen.level, chosen.mode, problem_id, entrants
    HAVING count(sample_id) = entrants
)

SELECT chosen.* REPLACE (
    correct AND ($exclude_flagged IS NULL OR flags IS NULL) AS correct,
    CASE WHEN $exclude_flagged IS NULL OR flags IS NULL THEN speedup END AS speedup
)
FROM chosen
LEFT JOIN evaluated_by_all AS common
    ON common.level = chosen.level AND common.mode = chosen.mode AND common.problem_id = chosen.problem_id
WHERE ($evaluated IS NULL OR sample_id IS NOT NULL) AND ($common IS NULL OR common.problem_id IS NOT NULL)
