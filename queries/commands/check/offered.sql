-- The runs of the heads, with the columns that a decision needs, and each with the digest of its file.
SELECT
    runs.host, runs.mode, runs.level, runs.problem, runs.status,
    mean_ms, std_ms, min_ms, max_ms, unstalled_ms,
    precision_key, known_precision, gpu_key, timed_inputs, timed_code_digest,
    named_struct(
        'torch', environments.torch, 'cuda', environments.cuda, 'driver', environments.driver,
        'l2_cache', l2_cache, 'warmups', warmups, 'timer', timer
    ) AS conditions,
    stored_files.digest AS file_digest
FROM paired_runs AS runs
JOIN stored_files ON stored_files.file = runs.file
LEFT JOIN environments ON environments.environment_digest = runs.environment_digest
