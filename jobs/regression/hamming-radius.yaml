# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube. Closed form: each has 1 + 10 + 45 + 120 corners within 3 bits.
workload: hamming
setup: ['awk -f "$GPUBATCH_JOB_DIR/cube.awk"']
inputs: ["${GPUBATCH_RUN_DIR}/codes.txt"]
options: {queries: "${GPUBATCH_RUN_DIR}/codes.txt", radius: 3, chunk-size: 4K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.matches: 180224
  tasks.done: {min: 4}
