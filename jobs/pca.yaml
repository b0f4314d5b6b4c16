# yaml-language-server: $schema=../schemas/job.schema.json
# The first twenty principal components of 500 images, and each image in terms of them.
workload: pca
inputs: [../inputs/fashion-mnist-500.npy]
options: {k: 20, output: components.npy, save-scores: scores.npy}
resources: {walltime: 10m}
expect: {result.converged: true}
