"""The peers of `knn`: search_peers.py LIBRARY TYPE DB QUERIES TRUTH

Prints, as JSON, the best time of the search alone and the share of TRUTH's neighbours it missed.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Search = Callable[[int], Any]


def on_gpu(library: str, dtype: str, database: Any, queries: Any) -> Search:
    torch = importlib.import_module("torch")
    rows, wanted = (
        torch.from_numpy(x).cuda().to(getattr(torch, dtype)) for x in (database, queries)
    )
    if library == "flashlib":
        flash_knn = importlib.import_module("flashlib").flash_knn
        return lambda k: flash_knn(wanted, rows, k)[1].cpu().numpy()

    halves = rows.square().sum(1) / 2

    def by_product(k: int) -> Any:
        parts = [torch.addmm(halves, q, rows.T, beta=-1).topk(k)[1] for q in wanted.split(1024)]
        return torch.cat(parts).cpu().numpy()

    return by_product


def by_faiss(database: Any, queries: Any) -> Search:
    index = importlib.import_module("faiss").IndexFlatL2(database.shape[1])
    index.add(database)
    return lambda k: index.search(queries, k)[1]


def main() -> None:
    library, dtype, *paths = sys.argv[1:]
    database, queries, truth = map(np.load, paths)
    if library == "faiss":
        search = by_faiss(database, queries)
    else:
        search = on_gpu(library, dtype, database, queries)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        found = search(truth.shape[1])
        times.append(time.perf_counter() - start)
    missed = 1 - (truth[:, :, None] == found[:, None, :]).any(2).mean()
    print(json.dumps({"seconds": min(times), "missed": float(missed)}))


if __name__ == "__main__":
    main()
