-- The modes that `runs` have, each with the hardware that it ran on.
SELECT DISTINCT mode, hardware FROM runs ORDER BY mode, hardware
