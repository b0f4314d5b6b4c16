# yaml-language-server: $schema=../../schemas/job.schema.json
# Closed form: (i + j)² + (i - j)(3i + j) = 4i², plus 7j from B so that no two columns are alike.
workload: add
setup:
  - |
    awk 'BEGIN {
      for (i = 1; i <= 301; i++) for (j = 1; j <= 67; j++) {
        end = j < 67 ? " " : "\n"
        printf "%d%s", (i + j) ^ 2, end >"a.txt"
        printf "%d%s", (i - j) * (3 * i + j) + 7 * j, end >"b.txt"
        printf "%d%s", 4 * i ^ 2 + 7 * j, end >"known.txt"
      }
    }'
inputs: ["${GPUBATCH_RUN_DIR}/a.txt", "${GPUBATCH_RUN_DIR}/b.txt"]
options: {chunk-size: 20K, output: sum.npy, expect: "${GPUBATCH_RUN_DIR}/known.txt", rtol: 0}
sweep: {dtype: [int32, float32]}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.shape: [301, 67]
  tasks.done: {min: 4}
