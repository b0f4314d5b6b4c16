# Any Slurm cluster whose MPI starts through PMIx. `srun --mpi=list` shows what yours offers.
dialect: slurm
launcher: srun
srun_mpi: pmix
limits: {array_size: 1000, jobs: 10000}  # by default, Slurm's MaxArraySize less 1, and its MaxJobCount
