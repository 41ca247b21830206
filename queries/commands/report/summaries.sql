-- The summaries of each host, in order.
SELECT * FROM speedup_summary ORDER BY source, host, mode, level
