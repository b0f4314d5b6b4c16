# yaml-language-server: $schema=../../schemas/job.schema.json
# Weak scaling: 4x10^11 samples of pi for each of 1, 2 and 4 GPUs of a node.
workload: pi
options: {checkpoint: false}
sweep:
  - {resources.gpus_per_node: 1, samples: 4e11}
  - {resources.gpus_per_node: 2, samples: 8e11}
  - {resources.gpus_per_node: 4, samples: 16e11}
repeat: 3
resources: {walltime: 5m}
