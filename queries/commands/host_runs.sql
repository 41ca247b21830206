-- The rows of `runs` of one host, in one mode or with a null `$mode` in all.
SELECT * FROM runs WHERE host = $host AND mode = coalesce($mode, mode)
