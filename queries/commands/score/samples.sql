-- The rows of `scored_samples`, in order.
SELECT * FROM scored_samples ORDER BY level, mode, problem_id, sample_id
