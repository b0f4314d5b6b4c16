# yaml-language-server: $schema=../../schemas/job.schema.json
# Real binary data, with more columns than rows. The answers are NumPy's: cov and linalg.eigvalsh.
workload: pca
inputs: [../../inputs/fashion-mnist-500.npy]
options: {k: 2, chunk-size: 400K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.method: gram
  result.eigenvalues.0: {value: 1268147.0396604524, rtol: 1e-11}
  result.eigenvalues.1: {value: 802953.0337356746, rtol: 1e-11}
  result.residual: {max: 1e-12}
  tasks.done: {min: 4}
