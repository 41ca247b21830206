-- Each host's runs at the newest revision that has the host.
SELECT last_seen_runs.*
FROM newest_hosts
RIGHT SEMI JOIN last_seen_runs USING (source, host, revision)
