# yaml-language-server: $schema=../../schemas/job.schema.json
# Philox4x32-10 with the key 0, for the counters 0 to 12. The first four words are the known-answer
# vector of Random123 (D. E. Shaw Research): 6627e8d5 e169c58d bc57ac4c 9b00dbd8. The rest are from
# a separate Philox in Python's integers that gives all three of its vectors.
workload: generate
setup:
  - |
    cat >known.txt <<END
    1713891541 3781805453 3159862348 2600524760 4175744164
    1555169499 2980410603  159317863   83534633 1372009126
     605361069 1167144420 3381718825 1782871206 2596868943
    1832992260 4013802324 2979262830 4046415548 3938385242
    1934136315  119182898 2878821274 1526716903 3064941560
    3467676723 3563248412  148328352 2830310705  182738035
    3092701944 1943925342 1069984100 2693661596 4040362962
    3623787035 2531852732  718943162 4068121405  453177554
    3614953066 3503513258  724076422 3372229774 2700470914
     162590354 3974291451 3530892127 2773065040 1080396859
    END
options:
  shape: 10x5
  dtype: uint32
  fill: bits
  seed: 0
  chunk-size: 64
  output: bits.npy
  expect: ${GPUBATCH_RUN_DIR}/known.txt
resources: {ranks_without_gpus: 2, walltime: 10m}
expect:
  checks.expect.passed: true
  result.shape: [10, 5]
  tasks.done: {min: 4}
