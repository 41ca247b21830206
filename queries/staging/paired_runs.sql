-- `runs`, with the keys that say which runs may be compared. No other query knows that rule.
--
-- Two runs of one problem pair when a code key and `precision_key` agree. Speedups, `diff` and series
-- also need the same `gpu_key`. Files of format 1 have no code digest, and pair by the module's bytes.
--
-- On one host an unstated precision is taken for fp32, since its runs were timed alike. Across hosts it is unknown.
--
-- A withdrawn run has that as its status here, and neither rank nor margin, so nothing compares with it.
WITH standing AS (
    SELECT * REPLACE (
        CASE WHEN withdrawn THEN 'withdrawn' ELSE status END AS status,
        CASE WHEN NOT withdrawn THEN rank END AS rank
    ),
    CASE
        WHEN precision IS NOT NULL THEN precision
        WHEN timed_as_written OR is_upstream_file(concat_ws('/', source, revision, file)) THEN
            CASE WHEN starts_with(timed_inputs, 'fp16[') THEN 'fp16' ELSE 'fp32' END
        WHEN assumes_fp32() THEN 'fp32'
    END AS known_precision
    FROM runs
)
SELECT
    *,
    -- On one host, runs that have no module pair by name.
    coalesce(timed_code_digest, timed_module_digest, 'no module') AS code_key,
    -- Across hosts they do not, since one name can stand for different problems.
    coalesce(timed_code_digest, timed_module_digest, concat_ws('/', source, revision, host, level, problem))
        AS code_key_across_hosts,
    coalesce(precision, 'fp32') AS precision_key,
    coalesce(known_precision, concat_ws('/', source, host)) AS precision_key_across_hosts,
    gpu_name(source, hardware) AS gpu_key,
    coalesce(steady_ms, unstalled_ms(mean_ms, std_ms, min_ms, max_ms, samples)) AS unstalled_ms,
    CASE WHEN status = 'passed' THEN margin_ms(mean_ms, std_ms, samples) END AS margin_ms
FROM standing
