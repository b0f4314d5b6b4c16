# yaml-language-server: $schema=../schemas/job.schema.json
# Three shards are made, then summarised and decomposed side by side, then projected.
resources: {walltime: 10m}
steps:
  make:
    workload: generate
    options: {shape: 1000x4, dtype: float32, output: x.npy}
    sweep: {seed: [1, 2, 3]}
  sum:
    after: make
    workload: stats
    inputs: ["${steps.make}/point-*/x.npy"]
    expect: {result.count: 12000}
  pca:
    after: make
    workload: cov
    inputs: ["${steps.make}/point-*/x.npy"]
    options: {pca: 2, save-mean: mean.npy, save-components: w.npy}
  project:
    after: pca
    workload: matmul
    inputs: ["${steps.make}/point-*/x.npy", "${steps.pca}/w.npy"]
    options: {center: "${steps.pca}/mean.npy", output: scores.npy}
    resources: {ranks_per_node: 2}
