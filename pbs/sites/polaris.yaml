# ALCF Polaris. Written from the site's public pages, and not run there.
extends: pbs
select_extra: system=polaris
omit: [cpus, ranks, gpus, memory]  # jobs get whole nodes
directives: ["-l filesystems=home:eagle"]
launcher: [mpiexec, -n, "{{ranks}}", --ppn, "{{ranks_per_node}}", --depth, "{{cpus_per_rank}}",
           --cpu-bind, depth]
gpu_order: descending  # the first cores are nearest to the last GPU
required: [account]
resources: {queue: debug, gpus_per_node: 4, cpus_per_rank: 8, walltime: 30m}
limits: {gpus_per_node: 4, cpus_per_node: 64, memory_per_node: 512G, min_walltime: 5m}
queue_limits:
  debug: {nodes: 2, walltime: 1h, jobs: 1}
  debug-scaling: {nodes: 10, walltime: 1h, jobs: 1}
  preemptable: {nodes: 10, walltime: 72h}
  prod: {min_nodes: 10, nodes: 496, walltime: 24h, walltime_by_nodes: {24: 3h, 99: 6h}, max_parallel: 10}
