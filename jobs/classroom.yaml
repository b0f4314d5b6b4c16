# yaml-language-server: $schema=../schemas/job.schema.json
# Your own CUDA program: the job compiles it, then runs it. Put in your course's account.
# If the cluster hands out GPUs only on request, add gpus_per_node: 1. If nvcc comes from a
# module, add modules: [cuda], or put `module purge` and your exports first in setup.
# For your own file, copy this job beside it and replace each "saxpy". Then:
#   run=$(gpubatch submit classroom.yaml --wait); gpubatch logs "$run"
setup:
  - nvcc -O2 -o saxpy "$GPUBATCH_JOB_DIR/saxpy.cu"
command: [./saxpy]
launch: once
resources:
  account: my-course
  walltime: 00:02:00
  nodes: 1
  ranks_per_node: 1
  cpus_per_rank: 1
  memory_per_rank: 16G
