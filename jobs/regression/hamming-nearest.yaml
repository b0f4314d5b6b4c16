# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube. By construction, each has itself at distance 0 and ten neighbours at
# distance 1, of which the five with the lowest indices win the tie.
workload: hamming
setup:
  - |
    awk -f "$GPUBATCH_JOB_DIR/cube.awk" -f /dev/stdin >known.txt <<'END'
    BEGIN {
      for (i = 0; i < 1024; i++) {
        print i, i, 0
        found = 0
        for (b = 9; b >= 0; b--) if (bit(i, b) && found++ < 5) print i, i - 2 ^ b, 1
        for (b = 0; b <= 9; b++) if (!bit(i, b) && found++ < 5) print i, i + 2 ^ b, 1
      }
    }
    END
inputs: ["${GPUBATCH_RUN_DIR}/codes.txt"]
options:
  queries: ${GPUBATCH_RUN_DIR}/codes.txt
  k: 6
  chunk-size: 4K
  expect: ${GPUBATCH_RUN_DIR}/known.txt
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.matches: 6144
  tasks.done: {min: 4}
