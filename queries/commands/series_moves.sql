-- Each timing file of the paired runs `runs` that a revision gave another host or mode.
SELECT DISTINCT
    moved.revision, moved.host, moved.mode,
    old.host AS old_host, old.mode AS old_mode, old.precision_key AS old_precision
FROM runs AS moved
JOIN runs AS old ON old.measurement_id = moved.moved_from
WHERE NOT moved.carried_over AND (moved.host <> old.host OR moved.mode <> old.mode)
ORDER BY 1, 2, 3, 4, 5, 6
