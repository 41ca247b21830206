-- One row per measurement: its first run on the branch, in the source that had it first.
WITH parents AS (
    SELECT source, revision, unnest(parent_revisions) AS parent FROM revisions
),

-- Where a parent is forgotten, a run that was carried over is the first that is left.
orphans AS (
    SELECT DISTINCT parents.source, parents.revision
    FROM parents
    LEFT JOIN revisions ON revisions.source = parents.source AND revisions.revision = parents.parent
    WHERE revisions.revision IS NULL
),

-- A file that a squash or a rebase brought back keeps its past, although those revisions have left the branch.
rewritten AS (
    SELECT DISTINCT run.source, run.file, original.revision, original.seq, original.ingested_at
    FROM revisions AS original
    JOIN run_history AS run ON run.source = original.source AND run.recorded_revision = original.revision
    JOIN revisions AS own ON own.source = run.source AND own.revision = run.revision
    WHERE own.on_head AND NOT original.on_head
),

past AS (
    SELECT DISTINCT rewritten.source, rewritten.file, revisions.revision
    FROM rewritten
    JOIN revisions ON revisions.source = rewritten.source
    WHERE NOT revisions.on_head
        AND revisions.ingested_at <= rewritten.ingested_at
        AND (revisions.seq < rewritten.seq OR revisions.revision = rewritten.revision)
)

SELECT run.*
FROM past
RIGHT JOIN (
    revisions
    LEFT JOIN orphans ON orphans.source = revisions.source AND orphans.revision = revisions.revision
    JOIN run_history AS run ON run.source = revisions.source AND run.revision = revisions.revision
) ON past.source = run.source AND past.revision = run.revision AND past.file = run.file
WHERE run.status = 'passed'
    AND (revisions.on_head OR past.file IS NOT NULL)
    AND (NOT run.carried_over OR orphans.revision IS NOT NULL)
-- Rows of format 1 have no id.
QUALIFY run.measurement_id IS NULL OR row_number() OVER (
    PARTITION BY run.measurement_id
    ORDER BY revisions.on_head DESC, run.carried_over, revisions.ingested_at, revisions.source, revisions.seq
) = 1
