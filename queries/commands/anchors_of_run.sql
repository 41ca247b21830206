-- The measurement that one of `runs` carries.
SELECT measurement_id, source, revision, file, level, problem FROM runs WHERE external_id = $id AND status = 'passed'
