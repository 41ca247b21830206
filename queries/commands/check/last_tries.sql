-- How each problem of one host and mode fared in the paired runs `runs`. A run that a note has withdrawn did pass.
SELECT
    level,
    problem,
    timed_code_digest,
    status IN ('passed', 'incomplete', 'withdrawn') AS has_passed,
    known_precision IS NOT NULL AS has_precision
FROM runs
WHERE host = $host AND mode = $mode
