-- After `peer.sql`: a line of a manifest's real size for each run, as a default ingest writes.
COPY (
  SELECT concat(repeat('m', 640), workload_digest, environment_digest, comparison_key, run_digest, external_id,
                host, problem, problem, mean, std, min, max, mean_ns, ci95_low_ns, ci95_high_ns)
  FROM 'peer.parquet'
) TO 'peer.jsonl' (FORMAT csv, HEADER false, QUOTE '')
