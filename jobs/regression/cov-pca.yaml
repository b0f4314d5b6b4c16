# yaml-language-server: $schema=../../schemas/job.schema.json
# For k from 1 to d = 225, two rows step up and down by √d at column k, each column about a mean of
# its own. Closed form: the covariance is min(i, j), with the trace d(d + 1) / 2 and the eigenvalues
# 1 / (4 sin²((2k - 1)π / (4d + 2))).
workload: cov
setup:
  - |
    awk 'BEGIN {
      for (k = 1; k <= 225; k++) for (j = 1; j <= 225; j++) {
        end = j < 225 ? " " : "\n"
        printf "%d%s", 1000 * j + 15 * (j >= k), end >"up.txt"
        printf "%d%s", 1000 * j - 15 * (j >= k), end >"down.txt"
        printf "%d%s", (j < k ? j : k), end >"known.txt"
      }
    }'
inputs: ["${GPUBATCH_RUN_DIR}/up.txt", "${GPUBATCH_RUN_DIR}/down.txt"]
options: {header: false, ddof: 0, pca: 3, chunk-size: 100K, expect: "${GPUBATCH_RUN_DIR}/known.txt"}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  checks.expect.compared: 50625
  result.rows: 450
  result.trace: {value: 25425, rtol: 1e-12}
  result.eigenvalues.0: {value: 20608.91340757066, rtol: 1e-11}
  result.eigenvalues.1: {value: 2289.9533433791003, rtol: 1e-11}
  result.eigenvalues.224: {value: 0.25001213111498677, rtol: 1e-8}
  tasks.done: {min: 4}
