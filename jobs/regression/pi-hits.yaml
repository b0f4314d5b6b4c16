# yaml-language-server: $schema=../../schemas/job.schema.json
# The hits were counted by the rule in docs/workloads.md, with a separate Philox4x32-10 in Python's
# integers that gives the three known-answer vectors of Random123 (D. E. Shaw Research).
workload: pi
options: {samples: 200001, seed: 12345678901234567890, chunk-size: 128K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.samples: 200001
  result.hits: 157103
  tasks.done: {min: 4}
