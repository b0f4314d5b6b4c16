# yaml-language-server: $schema=../../schemas/job.schema.json
# A is i + k, and B is k - 2j, for k from 1 to n = 67. Closed form: the product is
# (i - 2j) Σk - 2nij + Σk². Every partial sum is a whole number below 2²⁴, so float32 is exact too.
workload: matmul
setup:
  - |
    awk 'BEGIN {
      n = 67
      sum = n * (n + 1) / 2
      squares = sum * (2 * n + 1) / 3
      for (i = 1; i <= 131; i++) for (k = 1; k <= n; k++)
        printf "%d%s", i + k, (k < n ? " " : "\n") >"a.txt"
      for (k = 1; k <= n; k++) for (j = 1; j <= 45; j++)
        printf "%d%s", k - 2 * j, (j < 45 ? " " : "\n") >"b.txt"
      for (i = 1; i <= 131; i++) for (j = 1; j <= 45; j++)
        printf "%d%s", (i - 2 * j) * sum - 2 * n * i * j + squares, (j < 45 ? " " : "\n") >"known.txt"
    }'
inputs: ["${GPUBATCH_RUN_DIR}/a.txt", "${GPUBATCH_RUN_DIR}/b.txt"]
options: {chunk-size: 8K, output: c.npy, expect: "${GPUBATCH_RUN_DIR}/known.txt", rtol: 0}
sweep: {dtype: [int32, float32, float64]}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.shape: [131, 45]
  tasks.done: {min: 4}
