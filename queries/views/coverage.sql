-- One row per host, mode and level: its runs, counted by status.
--
-- runs: How many entries the timing file has at this level.
-- passed: How many passed.
-- failed: How many record a failure.
-- incomplete: How many have a mean but lack another number.
-- invalid: How many have impossible numbers.
SELECT
    source,
    host,
    mode,
    level,
    count(*) AS runs,
    count(*) FILTER (WHERE status = 'passed') AS passed,
    count(*) FILTER (WHERE status = 'failed') AS failed,
    count(*) FILTER (WHERE status = 'incomplete') AS incomplete,
    count(*) FILTER (WHERE status = 'invalid') AS invalid
FROM runs
GROUP BY source, host, mode, level
ORDER BY source, host, mode, level
