# yaml-language-server: $schema=../../schemas/job.schema.json
# Weak scaling: 10^8 samples of pi for each of 1 to 8 ranks of one core.
workload: pi
options: {device: cpu, checkpoint: false}
sweep:
  - {resources.ranks_per_node: 1, samples: 1e8}
  - {resources.ranks_per_node: 2, samples: 2e8}
  - {resources.ranks_per_node: 4, samples: 4e8}
  - {resources.ranks_per_node: 8, samples: 8e8}
repeat: 3
resources: {cpus_per_rank: 1, walltime: 5m}
