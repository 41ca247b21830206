-- How many of the rows of `classified`, which `diff.sql` gives, have each kind of change.
SELECT change, count(*) AS runs, count(*) FILTER (WHERE is_assumed) AS assumed
FROM classified
GROUP BY change
