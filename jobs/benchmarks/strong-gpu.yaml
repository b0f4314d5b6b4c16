# yaml-language-server: $schema=../../schemas/job.schema.json
# Strong scaling: the same samples of pi on 1, 2 and 4 GPUs of a node.
workload: pi
options: {samples: 8e11, checkpoint: false}
sweep: {resources.gpus_per_node: [1, 2, 4]}
repeat: 3
resources: {walltime: 5m}
