-- Findings: the hosts and timing files that the parent revision had and this one lacks.
-- Folders are compared, not hosts, so that declaring another name for a host loses nothing.
WITH gone AS (
    SELECT parent_files.file, parent_files.folder
    FROM parent_files
    LEFT ANTI JOIN files USING (file)
),

folders AS (
    SELECT DISTINCT folder FROM files
)

SELECT DISTINCT
    CASE WHEN folders.folder IS NULL THEN 'host_vanished' ELSE 'file_vanished' END AS code,
    CASE WHEN folders.folder IS NOT NULL THEN gone.file END AS file,
    CASE
        WHEN folders.folder IS NULL THEN concat('the host ', gone.folder, ' has vanished')
        ELSE 'the file has vanished'
    END AS message
FROM gone
LEFT JOIN folders ON folders.folder = gone.folder
ORDER BY code, file, message
