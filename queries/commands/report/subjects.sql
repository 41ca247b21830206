-- The runs that get pages: those of the hosts `asked`.
SELECT runs.* FROM asked RIGHT SEMI JOIN runs USING (source, host)
