# yaml-language-server: $schema=../../schemas/job.schema.json
# Strong scaling: the same samples of pi on 1 to 8 ranks of one core each.
workload: pi
options: {samples: 4e8, device: cpu, checkpoint: false}
sweep: {resources.ranks_per_node: [1, 2, 4, 8]}
repeat: 3
resources: {cpus_per_rank: 1, walltime: 5m}
