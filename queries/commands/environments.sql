-- Each of `environments` once.
SELECT DISTINCT * FROM environments
