# yaml-language-server: $schema=../../schemas/job.schema.json
# A is i - 2j, and x is j, for j from 1 to n = 131.
# Closed form: the product is i Σj - 2 Σj², with Σj = n(n + 1) / 2 and Σj² = n(n + 1)(2n + 1) / 6.
workload: matvec
setup:
  - |
    awk 'BEGIN {
      n = 131
      for (j = 1; j <= n; j++) print j >"x.txt"
      for (i = 1; i <= 301; i++) {
        for (j = 1; j <= n; j++) printf "%d%s", i - 2 * j, (j < n ? " " : "\n") >"a.txt"
        print i * n * (n + 1) / 2 - n * (n + 1) * (2 * n + 1) / 3 >"known.txt"
      }
    }'
inputs: ["${GPUBATCH_RUN_DIR}/a.txt", "${GPUBATCH_RUN_DIR}/x.txt"]
options: {chunk-size: 20K, output: y.npy, expect: "${GPUBATCH_RUN_DIR}/known.txt", rtol: 0}
sweep: {dtype: [int32, float32]}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  checks.expect.compared: 301
  tasks.done: {min: 4}
