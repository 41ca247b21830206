-- The rows of `runs` that have one external id.
SELECT * FROM runs WHERE external_id = $id
