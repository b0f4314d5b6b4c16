# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube. By construction, the pairs within one bit are its 10 · 2⁹ edges.
workload: hamming
setup:
  - |
    awk -f "$GPUBATCH_JOB_DIR/cube.awk" -f /dev/stdin >known.txt <<'END'
    BEGIN { for (i = 0; i < 1024; i++) for (b = 0; b < 10; b++) if (!bit(i, b)) print i, i + 2 ^ b, 1 }
    END
inputs: ["${GPUBATCH_RUN_DIR}/codes.txt"]
options: {pairs: true, radius: 1, chunk-size: 4K, expect: "${GPUBATCH_RUN_DIR}/known.txt"}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.matches: 5120
  tasks.done: {min: 4}
