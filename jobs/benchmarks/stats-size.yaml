# yaml-language-server: $schema=../../schemas/job.schema.json
# Statistics of 2^25 float32 down to 2^14, by halves, on the CPU and on a GPU.
workload: stats
env: {ELEMENTS: "{{shape}}"}
setup:
  # The points share their inputs, in the run's folder. Of two that make one at once, the first wins.
  - |
    if [[ ! -e ../$ELEMENTS.bin ]]; then
      gpubatch generate --device cpu --shape "$ELEMENTS" --dtype float32 --fill normal -o new.bin
      ln new.bin "../$ELEMENTS.bin" || [[ -e ../$ELEMENTS.bin ]]
      rm new.bin
    fi
  - cat "../$ELEMENTS.bin" >/dev/null  # into this node's page cache
inputs: ["${GPUBATCH_RUN_DIR}/../{{shape}}.bin"]
options: {dtype: float32, checkpoint: false}
sweep:
  device: [cpu, gpu]
  shape: [33554432, 16777216, 8388608, 4194304, 2097152, 1048576,
          524288, 262144, 131072, 65536, 32768, 16384]
repeat: 3
resources: {gpus_per_node: 1, cpus_per_rank: 8, walltime: 5m}
