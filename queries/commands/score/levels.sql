-- The levels that `timings` have.
SELECT DISTINCT level AS name FROM timings ORDER BY level
