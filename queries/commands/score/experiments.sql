-- Each experiment and level, with how many of its baselines are in doubt.
SELECT
    experiments.source,
    experiments.experiment,
    experiments.level,
    count(*) FILTER (WHERE drift = 'inputs') AS resized,
    count(*) FILTER (WHERE baselines.withdrawn) AS withdrawn
FROM experiments
LEFT JOIN baselines USING (source, experiment, level)
GROUP BY 1, 2, 3
ORDER BY 3, 2, 1
