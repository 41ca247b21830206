-- The rows of `classified` that changed.
SELECT * FROM classified WHERE change <> 'same' ORDER BY external_id
