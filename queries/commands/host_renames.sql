-- Each revision of the source $source at which timings of `runs` have passed from a host that is gone to another.
WITH timings AS (
    SELECT revision, host, coalesce(moved_from, measurement_id) AS timing_id FROM runs
),
moved AS (
    SELECT timings.*
    FROM (SELECT DISTINCT moved_from FROM runs WHERE moved_from IS NOT NULL) AS originals
    RIGHT SEMI JOIN timings ON timings.timing_id = originals.moved_from
),
-- `moved_from` names the first host of a timing, and the order tells the one just before.
steps AS (
    SELECT
        moved.revision, on_head, seq, host,
        lag(host) OVER (PARTITION BY timing_id ORDER BY on_head, seq, host) AS old_host
    FROM revisions
    JOIN moved ON moved.revision = revisions.revision
    WHERE revisions.source = $source
)

SELECT DISTINCT steps.on_head, steps.seq, steps.old_host, steps.host AS new_host
FROM steps
LEFT ANTI JOIN hosts ON hosts.source = $source AND hosts.revision = steps.revision AND hosts.host = steps.old_host
WHERE steps.old_host <> steps.host
ORDER BY 1, 2, 3, 4
