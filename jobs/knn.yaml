# yaml-language-server: $schema=../schemas/job.schema.json
# The five images that are most like each image, by the angle between their 784 pixels.
workload: knn
inputs: [../inputs/fashion-mnist-500.npy]
options: {k: 5, metric: cosine, output: neighbours.npy, save-distances: distances.npy}
resources: {walltime: 10m}
expect: {result.rows: 500, result.columns: 784}
