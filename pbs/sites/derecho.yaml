# NCAR Derecho's GPU nodes. Written from the site's public pages, and not run there.
extends: pbs
gpu_type_resource: gpu_type
# The site's own GPU wrapper splits arguments and expands patterns, so gpubatch binds the ranks.
launcher: [mpiexec, -n, "{{ranks}}", -ppn, "{{ranks_per_node}}",
           --cpu-bind, depth, -d, "{{cpus_per_rank}}"]
modules: [cuda]
required: [account]
resources: {queue: main, gpus_per_node: 4, cpus_per_rank: 16, walltime: 30m}
limits: {gpus_per_node: 4, cpus_per_node: 64, memory_per_node: 487G}
queue_limits:
  main: {walltime: 12h}
  develop: {walltime: 6h}
  preempt: {walltime: 100h}
