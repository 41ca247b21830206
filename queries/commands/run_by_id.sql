-- Where the runs of one external id are among `runs`.
SELECT source, revision, external_id, host, mode FROM runs WHERE external_id = $id
