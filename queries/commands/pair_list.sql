-- The rows of `pairs`, which `compare_pairs.sql` gives, in the order of the problems.
SELECT * FROM pairs ORDER BY level, problem_id, problem, precision
