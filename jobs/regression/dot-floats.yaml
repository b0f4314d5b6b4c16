# yaml-language-server: $schema=../../schemas/job.schema.json
# Closed form: the sum of 1/k · 1/(k + 1) telescopes to n / (n + 1), here with n = 9999.
workload: dot
env: {LC_ALL: C}
setup:
  - awk 'BEGIN { for (k = 1; k <= 10000; k++) printf "%.17e\n", 1 / k }' >terms.txt
  - head -n 9999 terms.txt >a.txt
  - tail -n 9999 terms.txt >b.txt
inputs: ["${GPUBATCH_RUN_DIR}/a.txt", "${GPUBATCH_RUN_DIR}/b.txt"]
options: {chunk-size: 20K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.value: {value: 0.9999, rtol: 1e-13}
  tasks.done: {min: 4}
