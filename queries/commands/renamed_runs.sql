-- `runs`, with each host that is an `old_name` of `names` under its `new_name`.
SELECT runs.* REPLACE (
    coalesce(new_name, host) AS host,
    concat(coalesce(new_name, host), substr(external_id, length(host) + 1)) AS external_id
)
FROM names
RIGHT JOIN runs ON runs.host = names.old_name
