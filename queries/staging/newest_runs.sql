-- Each host's runs at the newest revision that has the host.
WITH newest AS (
    SELECT DISTINCT ON (hosts.source, hosts.host) hosts.source, hosts.host, hosts.revision
    FROM revisions
    JOIN hosts ON hosts.source = revisions.source AND hosts.revision = revisions.revision
    ORDER BY hosts.source, hosts.host, on_head DESC, seq DESC
)
SELECT run_history.*
FROM newest
RIGHT SEMI JOIN run_history USING (source, host, revision)
