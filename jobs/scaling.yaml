# yaml-language-server: $schema=../schemas/job.schema.json
# The same covariance on one, two and four GPUs of a node. Each size is a job of its own.
# `gpubatch report` gives the speed-up; benchmarks/ has sweeps that are large enough to show one.
workload: cov
inputs: [../inputs/fashion-mnist-500.npy]
options: {chunk-size: 32K}
sweep: {resources.gpus_per_node: [1, 2, 4]}
resources: {walltime: 10m}
expect: {result.rows: 500}
