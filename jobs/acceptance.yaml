# yaml-language-server: $schema=../schemas/job.schema.json
# Tests every GPU of the job, and compares it with the others of its model. One node at a time:
#   gpubatch check jobs/acceptance.yaml --each-node 'gpu[01-64]' --set resources.gpus_per_node=4
workload: devices
options: {test: true, duration: 1m, device: gpu}
resources: {walltime: 10m}
expect: {result.devices.*.verdict: ok}
