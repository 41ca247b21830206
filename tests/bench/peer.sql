-- The quickest stand-in for an ingest that we know of: one DuckDB statement. It gives each run an
-- interval, a SHA-256 over a body of the real size, a comparison key and a rank. It reads no module,
-- checks no entry and commits nothing, and its digests are not the published ones.
COPY (
  WITH files AS (
    SELECT parse_path(filename)[-2] AS host, parse_filename(filename) AS mode, level1, level2, level3
    FROM read_json($files, filename = true, columns = {
      level1: 'MAP(VARCHAR, STRUCT(mean DOUBLE, std DOUBLE, min DOUBLE, max DOUBLE, num_trials INT, hardware VARCHAR))',
      level2: 'MAP(VARCHAR, STRUCT(mean DOUBLE, std DOUBLE, min DOUBLE, max DOUBLE, num_trials INT, hardware VARCHAR))',
      level3: 'MAP(VARCHAR, STRUCT(mean DOUBLE, std DOUBLE, min DOUBLE, max DOUBLE, num_trials INT, hardware VARCHAR))'})
  ), entries AS (
    SELECT host, mode, level, pair.key AS problem, unnest(pair.value)
    FROM (
      SELECT host, mode, level, unnest(map_entries(problems)) AS pair
      FROM (UNPIVOT files ON level1, level2, level3 INTO NAME level VALUE problems))
  ), timed AS (
    SELECT *,
      round(mean * 1e6)::BIGINT AS mean_ns,
      round(greatest(mean - 1.96 * std / sqrt(num_trials), min) * 1e6)::BIGINT AS ci95_low_ns,
      round((mean + 1.96 * std / sqrt(num_trials)) * 1e6)::BIGINT AS ci95_high_ns,
      concat_ws('/', host, mode, level, problem) AS external_id,
      'sha256:' || sha256(level || problem) AS workload_digest,
      'sha256:' || sha256(hardware) AS environment_digest
    FROM entries
  ), keyed AS (
    SELECT *,
      'sha256:' || sha256(concat(repeat('k', 330), workload_digest, environment_digest)) AS comparison_key,
      'sha256:' || sha256(concat(repeat('r', 560), workload_digest, environment_digest, external_id,
                                 mean, std, min, max, mean_ns, ci95_low_ns, ci95_high_ns)) AS run_digest
    FROM timed
  )
  SELECT *, dense_rank() OVER (PARTITION BY comparison_key ORDER BY mean_ns) AS rank FROM keyed
) TO 'peer.parquet' (FORMAT parquet, COMPRESSION zstd)
