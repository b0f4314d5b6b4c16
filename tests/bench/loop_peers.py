"""The peers of `kmeans` and `pca`: loop_peers.py JOB ARGUMENT...

Prints the best time, and what is needed to judge the result, as JSON.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def best_of(runs: int, work: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def iteration(library: str, rows: str, centres: str, labels: str) -> dict[str, float]:
    """One iteration on resident rows, and the share of them that get another centre than ours."""
    torch = importlib.import_module("torch")
    x, start = (torch.from_numpy(np.load(path)).float().cuda() for path in (rows, centres))

    def by_product(count: int) -> Any:
        current = start
        for _ in range(count):
            halves = current.square().sum(1) / 2
            nearest = torch.cat(
                [
                    torch.addmm(halves, part, current.T, alpha=-1).argmin(1)
                    for part in x.split(2**17)
                ]
            )
            sizes = torch.bincount(nearest, minlength=len(start)).clamp(min=1)
            current = torch.zeros_like(start).index_add_(0, nearest, x) / sizes[:, None]
        return nearest

    def by_flash(count: int) -> Any:
        fit = importlib.import_module("flash_kmeans").batch_kmeans_Euclid
        return fit(x[None], len(start), count, init_centroids=start[None].clone())[0][0]

    run = by_product if library == "torch" else by_flash
    one, found = best_of(2, lambda: run(1).cpu().numpy())
    four, _ = best_of(2, lambda: run(4).cpu())
    return {"seconds": (four - one) / 3, "wrong": float(np.mean(found != np.load(labels)))}


def lloyd(rows: str, centres: str) -> dict[str, float]:
    x, start = np.load(rows).astype("f8"), np.load(centres)
    make = importlib.import_module("sklearn.cluster").KMeans

    def fit(count: int) -> tuple[float, Any]:
        return best_of(2, lambda: make(len(start), init=start, max_iter=count, tol=0).fit(x))

    (one, _), (many, model) = fit(1), fit(11)
    return {"seconds": (many - one) / 10, "inertia": model.inertia_}


def mean_inertia(rows: str, k: str) -> dict[str, float]:
    x = np.load(rows).astype("f4")
    make = importlib.import_module("sklearn.cluster").KMeans
    return {
        "inertia": float(np.mean([make(int(k), random_state=s).fit(x).inertia_ for s in range(10)]))
    }


def low_rank(rows: str, k: str) -> dict[str, float]:
    """From the file, with the residual as `pca` defines it."""
    torch = importlib.import_module("torch")

    def work() -> tuple[Any, Any, Any]:
        x = torch.from_numpy(np.load(rows, mmap_mode="c")).cuda()
        _, singular, vectors = torch.pca_lowrank(x, q=int(k) + 10, niter=4)
        return x, singular[: int(k)].cpu(), vectors[:, : int(k)]

    seconds, (x, singular, vectors) = best_of(3, work)
    y, v, squares = x.double() - x.double().mean(0), vectors.double(), singular.double().cuda() ** 2
    residual = (y.T @ (y @ v) - v * squares).norm(dim=0).max() / squares[0]
    return {"seconds": seconds, "residual": float(residual)}


if __name__ == "__main__":
    jobs: dict[str, Callable[..., dict[str, float]]] = {
        "iteration": iteration,
        "lloyd": lloyd,
        "mean_inertia": mean_inertia,
        "low_rank": low_rank,
    }
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
