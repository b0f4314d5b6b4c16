# yaml-language-server: $schema=../schemas/job.schema.json
# The share of the pixels of 500 images that are brighter than each level.
workload: eval
inputs: {images: ../inputs/fashion-mnist-500.npy}
options: {formula: "mean(images > {{level}})"}
sweep: {level: [0, 127]}
resources: {walltime: 10m}
expect: {result.value: {min: 0.2, max: 0.6}}
