# yaml-language-server: $schema=../../schemas/job.schema.json
# Real binary data, 784 columns wide. The answers are NumPy's: cov, trace and linalg.eigvalsh.
workload: cov
inputs: [../../inputs/fashion-mnist-500.npy]
options: {pca: 2, chunk-size: 100K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.rows: 500
  result.columns: 784
  result.trace: {value: 4418058.5616873745, rtol: 1e-12}
  result.eigenvalues.0: {value: 1268147.0396604524, rtol: 1e-11}
  result.eigenvalues.1: {value: 802953.0337356746, rtol: 1e-11}
  tasks.done: {min: 4}
