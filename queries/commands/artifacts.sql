-- The attached files, without their bytes.
SELECT note_id, name, media_type, digest, size FROM artifacts ORDER BY note_id, name
