"""Fits a linear model on every rank. It saves and exits with 75 on USR1, or when time is up."""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path

STOPPED = 75
CHECKPOINT = Path("model.pt")


def main() -> int:
    warnings: list[int] = []
    signal.signal(signal.SIGUSR1, lambda number, _: warnings.append(number))
    deadline = time.monotonic() + float(os.environ.get("GPUBATCH_TIME_LIMIT", "inf"))
    # Only now: the import takes seconds, in which USR1 would kill the process.
    import torch
    import torch.distributed as dist

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    steps: int = parser.parse_args().steps

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)
    truth = torch.randn(16, 1).to(device)
    model = torch.nn.Linear(16, 1).to(device)
    done = 0
    if CHECKPOINT.exists():
        saved = torch.load(CHECKPOINT, map_location=device, weights_only=True)
        model.load_state_dict(saved["model"])
        done = saved["steps"]
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=0.01)

    stop = torch.zeros(1, device=device)
    while done < steps and not stop.item():
        torch.manual_seed(1 + done * ranks + rank)
        x = torch.randn(64, 16).to(device)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(parallel(x), x @ truth).backward()
        optimizer.step()
        done += 1
        # All ranks must stop after the same step.
        stop.fill_(bool(warnings) or time.monotonic() > deadline)
        dist.all_reduce(stop)

    if rank == 0:
        draft = CHECKPOINT.with_suffix(".part")
        torch.save({"model": model.state_dict(), "steps": done}, draft)
        draft.replace(CHECKPOINT)
        loss = ((model.weight.T - truth).square().sum() + model.bias.square().sum()).item()
        Path(os.environ["GPUBATCH_RESULT"]).write_text(json.dumps({"steps": done, "loss": loss}))
        print(f"{done} of {steps} steps on {ranks} ranks, loss {loss:.3g}")
    dist.destroy_process_group()
    return 0 if done == steps else STOPPED


if __name__ == "__main__":
    sys.exit(main())
