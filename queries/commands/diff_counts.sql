-- How many of the rows of `classified`, which `diff.sql` gives, did not change, and how many rest on an assumed module.
SELECT count(*) FILTER (WHERE change = 'same') AS same, count(*) FILTER (WHERE is_assumed) AS assumed
FROM classified
