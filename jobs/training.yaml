# yaml-language-server: $schema=../schemas/job.schema.json
# Distributed training with PyTorch: one process for each GPU, saved in time and continued.
# Get PyTorch from a module or a container, or from a venv: setup: [source ~/venv/bin/activate]
# Without GPUs: --set resources.ranks_per_node=2
command: [python3, train.py, --steps, 2000]
launch: torch
snapshot: [train.py]
resources: {nodes: 2, gpus_per_node: 2, walltime: 30m}
max_restarts: 3
retries: 1
expect: {result.loss: {max: 1e-3}}
