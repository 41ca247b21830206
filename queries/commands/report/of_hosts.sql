-- The rows of `runs` that belong to the hosts `asked`. With `$any_revision`, also those of other revisions.
SELECT runs.*
FROM asked
RIGHT SEMI JOIN runs
    ON runs.source = asked.source AND runs.host = asked.host AND ($any_revision IS NOT NULL OR runs.revision = asked.revision)
