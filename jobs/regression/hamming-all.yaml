# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube, against the first 37 of them.
# By construction, the distance of two corners is the number of bits in which their indices differ.
workload: hamming
setup:
  - |
    awk -f "$GPUBATCH_JOB_DIR/cube.awk" -f /dev/stdin >known.txt <<'END'
    BEGIN {
      for (query = 0; query < 37; query++) for (i = 0; i < 1024; i++)
        printf "%d%s", distance(query, i), (i < 1023 ? " " : "\n")
    }
    END
  - head -n 37 codes.txt >queries.txt
inputs: ["${GPUBATCH_RUN_DIR}/codes.txt"]
options:
  queries: ${GPUBATCH_RUN_DIR}/queries.txt
  all: true
  chunk-size: 4K
  expect: ${GPUBATCH_RUN_DIR}/known.txt
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  checks.expect.compared: 37888
  result.bits: 200
  tasks.done: {min: 4}
