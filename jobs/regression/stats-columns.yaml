# yaml-language-server: $schema=../../schemas/job.schema.json
# For i from 1 to n = 10000, the columns are i, -3i, i mod 10, and i with NaN for the even ones.
# Closed form: m values in steps of s have the variance s²(m² - 1) / 12.
workload: stats
setup:
  - |
    awk 'BEGIN { for (i = 1; i <= 10000; i++) print i, -3 * i, i % 10, (i % 2 ? i : "NaN") }' >x.txt
inputs: ["${GPUBATCH_RUN_DIR}/x.txt"]
options: {per-column: true, columns: 0-3, ddof: 0, chunk-size: 30K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.count: [10000, 10000, 10000, 5000]
  result.nan_count: [0, 0, 0, 5000]
  result.min: [1, -30000, 0, 1]
  result.max: [10000, -3, 9, 9999]
  result.sum: {value: [50005000, -150015000, 45000, 25000000], rtol: 1e-14}
  result.variance: {value: [8333333.25, 74999999.25, 8.25, 8333333], rtol: 1e-13}
  tasks.done: {min: 4}
