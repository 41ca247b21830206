-- The conditions on the two sides of the judged rows of `pairs`, which name runs of `old_runs` and `new_runs`.
WITH counted AS (
    SELECT
        old.host,
        old.environment_digest AS old_digest, old.l2_cache AS old_l2_cache, old.warmups AS old_warmups, old.timer AS old_timer,
        new.environment_digest AS new_digest, new.l2_cache AS new_l2_cache, new.warmups AS new_warmups, new.timer AS new_timer,
        count(*) AS runs
    FROM pairs
    JOIN old_runs AS old ON old.external_id = pairs.old_id
    JOIN new_runs AS new ON new.external_id = pairs.new_id
    WHERE pairs.verdict IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
)

SELECT
    counted.host,
    named_struct(
        'torch', old.torch, 'cuda', old.cuda, 'driver', old.driver,
        'l2_cache', old_l2_cache, 'warmups', old_warmups, 'timer', old_timer
    ) AS old_side,
    named_struct(
        'torch', new.torch, 'cuda', new.cuda, 'driver', new.driver,
        'l2_cache', new_l2_cache, 'warmups', new_warmups, 'timer', new_timer
    ) AS new_side,
    runs
FROM counted
LEFT JOIN environments AS old ON old.environment_digest = old_digest
LEFT JOIN environments AS new ON new.environment_digest = new_digest
