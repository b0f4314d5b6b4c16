# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of a 10-cube, far from the origin. By construction, each has ten neighbours at
# distance 1, of which the five with the lowest indices win the tie.
workload: knn
setup:
  - |
    awk -f "$GPUBATCH_JOB_DIR/cube.awk" -f /dev/stdin >known.txt <<'END'
    BEGIN {
      for (i = 0; i < 1024; i++) {
        for (b = 0; b <= 9; b++) printf "%d%s", 1e6 + bit(i, b), (b < 9 ? " " : "\n") >"corners.txt"
        found = 0
        for (b = 9; b >= 0; b--) if (bit(i, b) && found < 5) row[++found] = i - 2 ^ b
        for (b = 0; b <= 9; b++) if (!bit(i, b) && found < 5) row[++found] = i + 2 ^ b
        print row[1], row[2], row[3], row[4], row[5]
      }
    }
    END
inputs: ["${GPUBATCH_RUN_DIR}/corners.txt"]
options: {k: 5, chunk-size: 200K, expect: "${GPUBATCH_RUN_DIR}/known.txt"}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  checks.expect.compared: 5120
  tasks.done: {min: 4}
