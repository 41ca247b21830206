-- The conditions on the two sides of the judged rows of `pairs`, which name runs of `old_runs` and `new_runs`.
SELECT
    old.host,
    named_struct('environment', old.environment_digest, 'l2_cache', old.l2_cache, 'warmups', old.warmups, 'timer', old.timer)
        AS old_side,
    named_struct('environment', new.environment_digest, 'l2_cache', new.l2_cache, 'warmups', new.warmups, 'timer', new.timer)
        AS new_side,
    count(*) AS runs
FROM pairs
JOIN old_runs AS old ON old.external_id = pairs.old_id
JOIN new_runs AS new ON new.external_id = pairs.new_id
WHERE pairs.verdict IS NOT NULL
GROUP BY
    old.host,
    old.environment_digest, old.l2_cache, old.warmups, old.timer,
    new.environment_digest, new.l2_cache, new.warmups, new.timer
