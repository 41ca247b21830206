-- The rows of `classified` that changed, the largest change first.
SELECT *
FROM classified
WHERE change <> 'same'
ORDER BY abs(ln(time_ratio)) DESC, external_id
