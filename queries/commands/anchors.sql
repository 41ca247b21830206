-- Each of `runs` that a note can lie on.
SELECT measurement_id, source, revision, file, level, problem FROM runs WHERE status = 'passed'
