# yaml-language-server: $schema=../../schemas/job.schema.json
# Real binary data, read by each rank and scattered by the first.
# The answers are NumPy's: sum in int64, var with ddof=1, and histogram.
workload: stats
inputs: [../../inputs/fashion-mnist-500.npy]
options: {histogram: 4, range: "0:256", chunk-size: 50K}
sweep: {distribute: [read, scatter]}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.count: 392000
  result.sum: 28368245
  result.variance: {value: 8058.417523737794, rtol: 1e-13}
  result.histogram: [232723, 38117, 50751, 70409]
  tasks.done: {min: 4}
