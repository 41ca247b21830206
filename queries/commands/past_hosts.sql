-- The hosts that only older revisions have.
SELECT DISTINCT host FROM hosts LEFT ANTI JOIN head_hosts USING (host) ORDER BY host
