-- The rows of `runs` that have one external id, with every column.
SELECT * FROM runs WHERE external_id = $id
