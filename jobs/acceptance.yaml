# yaml-language-server: $schema=../schemas/job.schema.json
# Tests every GPU of the job, and compares it with the others of its model. One node at a time:
#   gpubatch check jobs/acceptance.yaml --each-node 'gpu[01-64]' --set resources.gpus_per_node=4
# Without gpus_per_node, a node that has no working GPU passes on its CPU.
workload: devices
options: {test: true, duration: 1m}
resources: {walltime: 10m}
expect: {result.devices.*.verdict: ok}
