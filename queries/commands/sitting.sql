-- The measurements of one host that were recorded in the newest of `runs`' revisions to record any.
SELECT measurement_id, runs.source, runs.revision, file, level, problem
FROM revisions
JOIN runs ON runs.source = revisions.source AND runs.revision = revisions.revision
WHERE host = $host AND status = 'passed' AND NOT carried_over
QUALIFY seq = max(seq) OVER ()
ORDER BY file, level, problem
