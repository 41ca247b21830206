-- The key by which the paired run `subjects` finds its like on other hosts.
SELECT code_key_across_hosts FROM subjects
