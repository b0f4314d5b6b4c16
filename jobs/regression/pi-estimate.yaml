# yaml-language-server: $schema=../../schemas/job.schema.json
# Closed form: the standard error of n samples is √(π(4 - π) / n). The bounds are π ± 4 of those.
workload: pi
options: {samples: 1e8, seed: 1, chunk-size: 64M}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.estimate: {min: 3.140936, max: 3.142249}
  result.standard_error: {value: 1.642183e-4, rtol: 1e-3}
  tasks.done: {min: 4}
