-- One row per passed run of an `on_head` revision that was not carried over from an earlier one.
SELECT run_history.*
FROM revisions
JOIN run_history ON run_history.source = revisions.source AND run_history.revision = revisions.revision
WHERE revisions.on_head AND run_history.status = 'passed' AND NOT run_history.carried_over
