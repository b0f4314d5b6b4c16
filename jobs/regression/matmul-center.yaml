# yaml-language-server: $schema=../../schemas/job.schema.json
# A is i + k², the mean is k², and B is k - 2j, for k from 1 to n = 67.
# Closed form: the centred A is i, so the product is i(Σk - 2nj).
workload: matmul
setup:
  - |
    awk 'BEGIN {
      n = 67
      for (k = 1; k <= n; k++) print k ^ 2 >"mean.txt"
      for (i = 1; i <= 131; i++) for (k = 1; k <= n; k++)
        printf "%d%s", i + k ^ 2, (k < n ? " " : "\n") >"a.txt"
      for (k = 1; k <= n; k++) for (j = 1; j <= 45; j++)
        printf "%d%s", k - 2 * j, (j < 45 ? " " : "\n") >"b.txt"
      for (i = 1; i <= 131; i++) for (j = 1; j <= 45; j++)
        printf "%d%s", i * (n * (n + 1) / 2 - 2 * n * j), (j < 45 ? " " : "\n") >"known.txt"
    }'
inputs: ["${GPUBATCH_RUN_DIR}/a.txt", "${GPUBATCH_RUN_DIR}/b.txt"]
options:
  center: ${GPUBATCH_RUN_DIR}/mean.txt
  chunk-size: 8K
  output: c.npy
  expect: ${GPUBATCH_RUN_DIR}/known.txt
  rtol: 0
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.shape: [131, 45]
  tasks.done: {min: 4}
