-- The findings of the heads.
SELECT * FROM head_findings ORDER BY source, file, entry
