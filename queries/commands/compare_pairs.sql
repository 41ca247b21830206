-- Each problem that the paired runs `a_runs` or `b_runs` have: a pair, or why it is none.
WITH joined AS (
    SELECT
        coalesce(a.level, b.level) AS level,
        coalesce(a.problem_id, b.problem_id) AS problem_id,
        coalesce(a.problem, b.problem) AS problem,
        coalesce(a.precision, b.precision) AS precision,
        a.mean_ms AS a_ms,
        b.mean_ms AS b_ms,
        b.unstalled_ms / a.unstalled_ms AS unstalled_speedup,
        has_stalled(a.mean_ms, a.unstalled_ms) OR has_stalled(b.mean_ms, b.unstalled_ms) AS has_stall,
        a.margin_ms AS a_margin_ms,
        b.margin_ms AS b_margin_ms,
        a.drift = 'unknown' OR b.drift = 'unknown' AS is_assumed,
        CASE
            WHEN b.problem IS NULL THEN 'only_a'
            WHEN a.problem IS NULL THEN 'only_b'
            WHEN a.status = 'withdrawn' OR b.status = 'withdrawn' THEN 'withdrawn'
            WHEN a.status <> 'passed' OR b.status <> 'passed' THEN 'not_passed'
            WHEN a.code_key_across_hosts <> b.code_key_across_hosts THEN
                CASE WHEN a.timed_module_digest IS NULL OR b.timed_module_digest IS NULL THEN 'no_module' ELSE 'other_module' END
            WHEN a.source = b.source AND a.host = b.host AND a.precision_key = b.precision_key THEN NULL
            WHEN a.known_precision IS NULL OR b.known_precision IS NULL THEN 'unknown_precision'
            WHEN a.known_precision <> b.known_precision THEN 'other_precision'
        END AS left_out,
        a.known_precision IS NULL AS a_lacks_precision,
        b.known_precision IS NULL AS b_lacks_precision,
        a.file AS a_file,
        b.file AS b_file,
        a.unstalled_ms AS a_unstalled_ms,
        b.unstalled_ms AS b_unstalled_ms,
        protocol_difference(a.l2_cache, b.l2_cache, a.warmups, b.warmups, a.timer, b.timer) AS protocol_difference,
        a.external_id AS old_id,
        b.external_id AS new_id
    FROM a_runs AS a
    FULL JOIN b_runs AS b ON a.level = b.level AND a.problem = b.problem
    -- A host may have a problem in several precisions. Those that agree stand for it, or else any one.
    QUALIFY a.precision_key = b.precision_key
        OR row_number() OVER (
            PARTITION BY coalesce(a.level, b.level), coalesce(a.problem, b.problem)
            ORDER BY a.precision_key = b.precision_key DESC, a.precision_key, b.precision_key
        ) = 1
)

SELECT
    level,
    problem_id,
    problem,
    precision,
    old_id,
    new_id,
    left_out,
    a_ms,
    b_ms,
    is_assumed,
    named_struct('id', old_id, 'file', a_file, 'unstalled_ms', a_unstalled_ms, 'lacks_precision', a_lacks_precision) AS a,
    named_struct('id', new_id, 'file', b_file, 'unstalled_ms', b_unstalled_ms, 'lacks_precision', b_lacks_precision) AS b,
    CASE WHEN left_out IS NULL THEN protocol_difference END AS protocol_difference,
    CASE WHEN left_out IS NULL THEN b_ms / a_ms END AS speedup,
    CASE WHEN left_out IS NULL THEN unstalled_speedup END AS unstalled_speedup,
    coalesce(left_out IS NULL AND has_stall, false) AS has_stall,
    CASE WHEN left_out IS NULL THEN speedup_low(a_ms, a_margin_ms, b_ms, b_margin_ms) END AS speedup_low,
    CASE WHEN left_out IS NULL THEN speedup_high(a_ms, a_margin_ms, b_ms, b_margin_ms) END AS speedup_high,
    CASE WHEN left_out IS NULL THEN verdict(a_ms, a_margin_ms, b_ms, b_margin_ms) END AS verdict
FROM joined
ORDER BY level, problem_id, problem, precision
