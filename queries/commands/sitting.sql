-- The measurements of one host that were recorded in the newest of `runs`' revisions to record any.
WITH passed AS (
    SELECT runs.*, seq, bool_or(carried_over) OVER (PARTITION BY runs.revision, file) AS is_file_known
    FROM revisions
    JOIN runs ON runs.source = revisions.source AND runs.revision = revisions.revision
    WHERE host = $host AND status = 'passed'
),

newest AS (
    SELECT *
    FROM passed
    WHERE CASE
        WHEN carried_over THEN lacks_a_parent(concat_ws('/', source, revision))
        -- A renamed host arrives with a sitting, but a renamed problem does not.
        ELSE moved_from IS NULL OR NOT is_file_known
    END
    QUALIFY seq = max(seq) OVER ()
)

-- After a squash or `forget`, one revision has the timings of several sittings.
SELECT measurement_id, moved_from, source, revision, file, level, problem
FROM newest
QUALIFY coalesce(recorded_revision, '')
    = first_value(coalesce(recorded_revision, '')) OVER (ORDER BY recorded_at DESC NULLS LAST, recorded_revision = revision DESC)
ORDER BY file, level, problem
