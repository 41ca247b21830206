-- The measurements of one host that were recorded in the newest of `runs`' revisions to record any.
WITH newest AS (
    SELECT runs.*
    FROM revisions
    JOIN runs ON runs.source = revisions.source AND runs.revision = revisions.revision
    WHERE host = $host
        AND status = 'passed'
        AND (NOT carried_over OR lacks_a_parent(concat_ws('/', runs.source, runs.revision)))
    QUALIFY seq = max(seq) OVER ()
)

-- After a squash or `forget`, one revision has the timings of several sittings.
SELECT measurement_id, moved_from, source, revision, file, level, problem
FROM newest
QUALIFY coalesce(recorded_revision, '')
    = first_value(coalesce(recorded_revision, '')) OVER (ORDER BY recorded_at DESC NULLS LAST, recorded_revision = revision DESC)
ORDER BY file, level, problem
