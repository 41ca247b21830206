-- One row per source, revision and file read, with its bytes, which revisions share.
SELECT stored_files.*, stored_packs.bytes
FROM stored_files
LEFT JOIN stored_packs ON stored_packs.pack = stored_files.pack AND stored_packs.digest = stored_files.digest
