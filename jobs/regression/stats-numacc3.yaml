# yaml-language-server: $schema=../../schemas/job.schema.json
# A large mean and a small spread. NumAcc3 of NIST's Statistical Reference Datasets, after Simon
# and Lesage (1989), is 1000000.2 and then 500 pairs of 1000000.1 and 1000000.3. Its certified mean
# and deviation are exact; rounding the input to float64 moves the deviation by 3e-10.
workload: stats
setup:
  - awk 'BEGIN { print "1000000.2"; for (i = 0; i < 500; i++) print "1000000.1\n1000000.3" }' >x.txt
inputs: ["${GPUBATCH_RUN_DIR}/x.txt"]
options: {chunk-size: 1K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.count: 1001
  result.mean: {value: 1000000.2, rtol: 1e-15}
  result.stddev: {value: 0.1, rtol: 1e-9}
  tasks.done: {min: 4}
