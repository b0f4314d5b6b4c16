# yaml-language-server: $schema=../../schemas/job.schema.json
# Closed form: the sum of k(n + 1 - k) is n(n + 1)(n + 2) / 6. For n = 400001 that is odd and
# above 2⁵³, so float64 cannot hold it.
workload: dot
setup:
  - awk 'BEGIN { for (k = 1; k <= 400001; k++) { print k >"a.txt"; print 400002 - k >"b.txt" } }'
inputs: ["${GPUBATCH_RUN_DIR}/a.txt", "${GPUBATCH_RUN_DIR}/b.txt"]
options: {dtype: int32, chunk-size: 300K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.value: 10666826667400001
  tasks.done: {min: 4}
