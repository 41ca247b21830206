-- Which runs were carried over from the parent revision, and how their modules have drifted since.
--
-- `entries` and `parent` hold only passed runs. Text comes as integer keys that the two share.
WITH shared AS (
    SELECT
        entries.row_id,
        entries.file_key,
        parent.row_id AS parent_row,
        parent.is_recorded,
        parent.is_module_assumed,
        parent.timed_module_key,
        parent.timed_inputs_key,
        entries.mean_ms = parent.mean_ms
            AND entries.std_ms = parent.std_ms
            AND entries.min_ms = parent.min_ms
            AND entries.max_ms = parent.max_ms
            AND entries.samples = parent.samples
            AND (entries.hardware_key IS NOT DISTINCT FROM parent.hardware_key) AS is_unchanged
    FROM parent
    JOIN entries USING (file_key, problem_key)
),

-- Where more than half changed, the file was timed again and equal numbers are chance.
untouched_files AS (
    SELECT file_key
    FROM shared
    GROUP BY file_key
    HAVING 2 * count(*) FILTER (WHERE NOT is_unchanged) <= count(*)
),

carried AS (
    SELECT shared.*
    FROM untouched_files
    JOIN shared USING (file_key)
    WHERE is_unchanged
)

SELECT
    entries.row_id,
    carried.parent_row,
    CASE
        WHEN entries.module_key IS NULL THEN 'unknown'
        WHEN carried.timed_inputs_key <> entries.inputs_key THEN 'inputs'
        WHEN carried.timed_module_key <> entries.module_key THEN 'code'
        WHEN carried.parent_row IS NULL AND entries.is_parent_known THEN 'none'
        WHEN carried.is_recorded AND NOT carried.is_module_assumed THEN 'none'
        ELSE 'unknown'
    END AS drift
FROM carried
RIGHT JOIN entries ON entries.row_id = carried.row_id
