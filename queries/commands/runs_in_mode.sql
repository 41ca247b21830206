-- Every stored run of one mode.
SELECT * FROM run_history WHERE mode = $mode
