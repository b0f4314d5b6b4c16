# yaml-language-server: $schema=../../schemas/job.schema.json
# The sum of two vectors of 2^26 float32, with 1 to 1024 CUDA threads in a block.
# The input is one task, so that the kernel's time is that of one launch.
workload: add
setup:
  # The points share their inputs, in the run's folder. Of two that make one at once, the first wins.
  - |
    for seed in 1 2; do
      [[ -e ../$seed.npy ]] && continue
      gpubatch generate --device cpu --shape 67108864 --dtype float32 --seed "$seed" -o new.npy
      ln new.npy "../$seed.npy" || [[ -e ../$seed.npy ]]
      rm new.npy
    done
  - cat ../1.npy ../2.npy >/dev/null  # into this node's page cache
inputs: ["${GPUBATCH_RUN_DIR}/../1.npy", "${GPUBATCH_RUN_DIR}/../2.npy"]
options: {chunk-size: 512M, checkpoint: false}
sweep: {block-size: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]}
repeat: 3
resources: {gpus_per_node: 1, cpus_per_rank: 8, walltime: 5m}
