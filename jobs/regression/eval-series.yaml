# yaml-language-server: $schema=../../schemas/job.schema.json
# Closed form: 0 to 9999 in ten groups by their last digit d have the medians 4995 + d, which add
# up to 49995. The odd numbers among them add up to 5000².
workload: eval
setup:
  - awk 'BEGIN { for (k = 0; k < 10000; k++) print k }' >k.txt
inputs: {k: "${GPUBATCH_RUN_DIR}/k.txt"}
options:
  formula: "n = int64(k); sum(median(n, by=n % 10)) + sum(n[n % 2 == 1])"
  chunk-size: 20K
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.value: 25049995
  tasks.done: {min: 4}
