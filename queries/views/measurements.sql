-- One row per measurement: its first run on the branch, in the source that had it first.
SELECT run.*
FROM revisions
JOIN recorded_runs AS run ON run.source = revisions.source AND run.revision = revisions.revision
WHERE run.status = 'passed'
    AND (revisions.on_head OR is_squashed(concat_ws('/', revisions.source, revisions.revision)))
    -- Where a parent is forgotten, a run that was carried over is the first that is left.
    AND (NOT run.carried_over OR lacks_a_parent(concat_ws('/', revisions.source, revisions.revision)))
-- Rows of format 1 have no id.
QUALIFY run.measurement_id IS NULL OR row_number() OVER (
    PARTITION BY run.measurement_id
    ORDER BY revisions.on_head DESC, run.carried_over, revisions.ingested_at, revisions.source, revisions.seq
) = 1
