-- Each of `runs` that a note can lie on: the one with the external id `$id`, or with a null `$id` all.
SELECT measurement_id, moved_from, source, revision, file, level, problem
FROM runs
WHERE external_id = coalesce($id, external_id) AND status = 'passed'
