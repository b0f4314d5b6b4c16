# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube, with the three lowest bits of each index repeated at the end. By
# construction, steps of one bit cannot change those, so the group of corner i is i mod 8.
workload: hamming
setup:
  - awk -f "$GPUBATCH_JOB_DIR/cube.awk"
  - |
    awk '{ group = (NR - 1) % 8; print $0 "0" group >"marked.txt"; print group }' codes.txt >known.txt
inputs: ["${GPUBATCH_RUN_DIR}/marked.txt"]
options: {groups: true, radius: 1, chunk-size: 4K, expect: "${GPUBATCH_RUN_DIR}/known.txt"}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.groups: 8
  tasks.done: {min: 4}
