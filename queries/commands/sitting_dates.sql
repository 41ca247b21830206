-- When each host finished the timings in the mode $mode that each revision of `runs` brought.
SELECT revision, host, max(recorded_at) AS timed_at
FROM runs
WHERE mode = $mode AND status = 'passed' AND NOT carried_over AND recorded_at IS NOT NULL
GROUP BY revision, host
