-- Those of the paired runs `history` that timed one module's code in one mode, on any host.
SELECT * FROM history WHERE mode = $mode AND code_key_across_hosts = $code_key
