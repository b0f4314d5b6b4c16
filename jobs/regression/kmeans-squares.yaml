# yaml-language-server: $schema=../../schemas/job.schema.json
# The corners of 16 squares of side 2, far apart, each corner 50 times. By construction, the best
# centres are the squares' own, and each of the 3200 rows is at a squared distance of 2 from its.
workload: kmeans
setup:
  - |
    awk 'BEGIN {
      for (i = 0; i < 3200; i++) print 1e4 * (i % 16) + 2 * (int(i / 16) % 2), 2 * (int(i / 32) % 2)
    }' >corners.txt
inputs: ["${GPUBATCH_RUN_DIR}/corners.txt"]
options: {k: 16, tolerance: 0, chunk-size: 200K}
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  result.inertia: 6400
  result.converged: true
  result.empty_clusters: 0
  tasks.done: {min: 4}
