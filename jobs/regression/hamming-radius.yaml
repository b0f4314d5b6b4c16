# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube, against the first 37 of them. Closed form: each has 1 + 10 + 45 + 120
# corners within 3 bits. By construction, they are those whose indices differ in so many bits.
workload: hamming
setup:
  - |
    awk -f "$GPUBATCH_JOB_DIR/cube.awk" -f /dev/stdin >known.txt <<'END'
    BEGIN {
      for (query = 0; query < 37; query++) {
        for (i = 0; i < 1024; i++) apart[i] = distance(query, i)
        for (d = 0; d <= 3; d++) for (i = 0; i < 1024; i++) if (apart[i] == d) print query, i, d
      }
    }
    END
  - head -n 37 codes.txt >queries.txt
inputs: ["${GPUBATCH_RUN_DIR}/codes.txt"]
options:
  queries: ${GPUBATCH_RUN_DIR}/queries.txt
  radius: 3
  chunk-size: 4K
  expect: ${GPUBATCH_RUN_DIR}/known.txt
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.matches: 6512
  tasks.done: {min: 4}
