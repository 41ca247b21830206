-- The samples of `scored` that are so fast that they more likely skip work.
SELECT problem_id, problem, sample_id, speedup FROM scored WHERE speedup > 10 ORDER BY speedup DESC, problem_id
