-- The paired runs `timings` in one precision, or with a null `$precision` in all. Samples are scored on
-- today's modules, so drift at the branch's tip is what counts.
SELECT * REPLACE (tip_drift AS drift) FROM timings WHERE precision_key = coalesce($precision, precision_key)
