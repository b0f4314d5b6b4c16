# yaml-language-server: $schema=../../schemas/job.schema.json
# Integers that float64 cannot hold: a + i for i from 1 to 997, with a = 9007199254741000 > 2⁵³.
# Closed form: the sum is 997a + 997 · 998 / 2.
workload: stats
setup:
  - awk 'BEGIN { for (i = 1; i <= 997; i++) printf "9007199254741%03d\n", i }' >x.txt
inputs: ["${GPUBATCH_RUN_DIR}/x.txt"]
options: {dtype: int64, chunk-size: 1K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.min: 9007199254741001
  result.max: 9007199254741997
  result.sum: 8980177656977274503
  tasks.done: {min: 4}
