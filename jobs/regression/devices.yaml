# yaml-language-server: $schema=../../schemas/job.schema.json
# Closed form: each rank's kernel adds up the numbers below some n, which must give n(n - 1) / 2.
workload: devices
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.devices.*.kernel: ok
  result.devices.0.rank: 0
  ranks.*.tasks: 1
