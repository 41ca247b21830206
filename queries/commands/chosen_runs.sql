-- The rows of `runs` that `chosen` names. They are all of the host $host, whatever it was called then.
SELECT runs.* REPLACE ($host AS host) FROM chosen RIGHT SEMI JOIN runs USING (revision, file, level, problem)
