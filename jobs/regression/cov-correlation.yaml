# yaml-language-server: $schema=../../schemas/job.schema.json
# For k from 1 to 37, two rows step up and down at column k, and a third has a NaN there.
# Closed form: without the third rows, the correlation of columns i ≤ j is √(i / j).
workload: cov
env: {LC_ALL: C}
setup:
  - |
    awk 'BEGIN {
      for (k = 1; k <= 37; k++) for (step = -1; step <= 1; step++) for (j = 1; j <= 37; j++) {
        end = j < 37 ? " " : "\n"
        printf "%s%s", (step == 0 && j == k ? "NaN" : j * (j + step * (j >= k))), end >"x.txt"
        if (step == 0) printf "%.17g%s", sqrt(j < k ? j / k : k / j), end >"known.txt"
      }
    }'
inputs: ["${GPUBATCH_RUN_DIR}/x.txt"]
options: {correlation: true, nan: omit, chunk-size: 4K, expect: "${GPUBATCH_RUN_DIR}/known.txt"}
sweep: {precision: [double, single]}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  checks.expect.compared: 1369
  result.omitted_rows: 37
  tasks.done: {min: 4}
