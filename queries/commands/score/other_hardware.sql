-- The GPUs that differ between a sample of `scored` and its baseline.
SELECT DISTINCT hardware, baseline_hardware FROM scored WHERE hardware <> baseline_hardware ORDER BY 1, 2
