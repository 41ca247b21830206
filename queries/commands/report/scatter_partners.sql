-- For each host of the paired runs `subjects`, the other host that timed the most of the same modules in eager mode.
WITH shared AS (
    SELECT subjects.source, subjects.host, runs.source AS partner_source, runs.host AS partner, count(*) AS problems
    FROM subjects
    JOIN paired_runs AS runs USING (level, problem, mode, status, code_key_across_hosts, precision_key)
    WHERE subjects.mode = 'torch'
        AND subjects.status = 'passed'
        AND (runs.source <> subjects.source OR runs.host <> subjects.host)
    GROUP BY 1, 2, 3, 4
)

SELECT DISTINCT ON (source, host) source, host, partner_source, partner
FROM shared
ORDER BY source, host, problems DESC, partner_source, partner
