# yaml-language-server: $schema=../schemas/job.schema.json
# Ten clusters of 500 images, with the cluster of each.
workload: kmeans
inputs: [../inputs/fashion-mnist-500.npy]
options: {k: 10, output: centres.npy, save-labels: labels.npy}
resources: {walltime: 10m}
expect: {result.converged: true, result.empty_clusters: 0}
