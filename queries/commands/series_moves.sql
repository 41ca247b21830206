-- Where each revision of `runs` has timings that have moved at some time. An id starts with the version of the file
-- that first had the timing, and a version's timings move together.
WITH moved AS (
    SELECT DISTINCT moved_from FROM runs WHERE moved_from IS NOT NULL
)

SELECT DISTINCT
    run.revision, split_part(moved.moved_from, '-', 1) AS version, run.file, run.host, run.mode, run.carried_over
FROM moved
JOIN runs AS run ON moved.moved_from = coalesce(run.moved_from, run.measurement_id)
ORDER BY 1, 2, 3, 4, 5, 6
