"""What one would write instead of gpubatch: peers.py LIBRARY JOB RUNS ARGUMENT...

Prints the best time, the peak memory and a number by which to check the result, as JSON.
"""

import importlib
import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def summary(values: Any) -> list[float]:
    return [float(x) for x in (values.min(), values.max(), values.mean(), values.std())]


class Peer:
    def __init__(self, library: str) -> None:
        self.library = library
        self.xp = importlib.import_module(library)

    def load(self, path: str) -> Any:
        # Mapping the file is the quickest way to the GPU in both libraries.
        if self.library == "torch":
            return self.xp.from_numpy(np.load(path, mmap_mode="c")).cuda()
        return self.xp.asarray(np.load(path, mmap_mode="r"))

    def save(self, path: str, array: Any) -> None:
        if self.library == "torch":
            np.save(path, array.cpu().numpy())
        else:
            self.xp.save(path, array)

    def stats(self, path: str) -> float:
        return summary(self.load(path))[-1]

    def stats_of_table(self, path: str) -> float:
        """A column at a time, which is quicker than making a matrix of them."""
        table = importlib.import_module("pyarrow.parquet").read_table(path)
        _, _, means, deviations = np.array([summary(column.to_numpy()) for column in table]).T
        return float(np.sqrt(np.mean(deviations**2) + means.var()))

    def stats_of_list(self, path: str) -> float:
        vectors = importlib.import_module("pyarrow.parquet").read_table(path)[0]
        return summary(np.concatenate([part.flatten().to_numpy() for part in vectors.chunks]))[-1]

    def stats_of_zarr(self, path: str) -> float:
        driver = "zarr3" if Path(path, "zarr.json").exists() else "zarr"
        spec = {"driver": driver, "kvstore": {"driver": "file", "path": path}}
        return summary(self.xp.open(spec).result().read().result())[-1]

    def stats_of_hdf5(self, path: str) -> float:
        with self.xp.File(path) as file:
            return summary(file["x"][:])[-1]

    def formula(self, text: str, *names: str) -> float:
        if self.library == "numexpr":
            # Its own sum runs on one thread.
            arrays = {name: np.load(f"{name}.npy", mmap_mode="r") for name in names}
            return float(self.xp.evaluate(text.removeprefix("sum"), arrays).sum())
        return float(eval(text, vars(self.xp) | {name: self.load(f"{name}.npy") for name in names}))

    def cov(self, path: str, output: str = "") -> float:
        matrix = self.xp.cov(self.load(path).T)
        if output:
            self.save(output, matrix)
        return float(matrix.trace())

    def cov_on_host(self, path: str) -> float:
        """For a matrix so large that fetching it is much of the work."""
        matrix = self.xp.cov(self.load(path).T)
        return float((matrix.get() if self.library == "cupy" else matrix).trace())

    def read_csv(self, path: str, threads: str) -> float:
        self.xp.set_option("mode.max_threads", int(threads))
        return float(self.xp.read_csv(path, header=None, engine="c").sum().sum())

    def pi(self, samples: str) -> float:
        batch = min(int(samples), 10**8)
        hits = 0
        for _ in range(int(samples) // batch):
            if self.library == "torch":
                x, y = self.xp.rand(2, batch, device="cuda")
            else:
                x, y = self.xp.random.default_rng().random((2, batch), dtype=np.float32)
            hits += self.xp.count_nonzero(x * x + y * y < 1)
        return 4 * float(hits) / int(samples)

    def dot(self, a: str, b: str) -> float:
        return float(self.load(a).ravel() @ self.load(b).ravel())

    def matvec(self, a: str, x: str) -> float:
        return float((self.load(a) @ self.load(x)).sum())

    def add(self, a: str, b: str, output: str) -> None:
        self.save(output, self.load(a) + self.load(b))

    def matmul(self, a: str, b: str, output: str) -> None:
        self.save(output, self.load(a) @ self.load(b))

    def resident_matmul(self, a: str, b: str) -> float:
        """The seconds of the product alone. Reading an element waits for it."""
        left, right = self.load(a), self.load(b)
        times = []
        for _ in range(4):
            start = time.perf_counter()
            float((left @ right)[0, 0])
            times.append(time.perf_counter() - start)
        return min(times)

    def top_10(self, database: str, queries: str, ours: str) -> float:
        """The seconds of the search alone, having checked its distances against ours."""
        search = self._faiss_top_10 if self.library == "faiss" else self._torch_top_10
        seconds, distances = search(database, queries)
        if not np.array_equal(distances, np.load(ours)[:, 2].reshape(-1, 10)):
            sys.exit("the distances differ")
        return seconds

    def _faiss_top_10(self, database: str, queries: str) -> tuple[float, Any]:
        codes, wanted = np.load(database), np.load(queries)
        index = self.xp.IndexBinaryFlat(8 * codes.shape[1])
        index.add(codes)
        times = []
        for _ in range(2):
            start = time.perf_counter()
            distances, _ = index.search(wanted, 10)
            times.append(time.perf_counter() - start)
        return min(times), distances

    def _torch_top_10(self, database: str, queries: str) -> tuple[float, Any]:
        """By a float16 product of signs. Unpacking the bits is not timed."""
        torch = self.xp
        shifts = torch.arange(8, device="cuda", dtype=torch.uint8)

        def signs(codes: Any) -> Any:
            return (codes[:, :, None] >> shifts & 1).flatten(1).half() * 2 - 1

        wanted = signs(self.load(queries))
        times, best = [], []
        for codes in self.load(database).split(1_000_000):
            chunk = signs(codes)
            torch.cuda.synchronize()
            start = time.perf_counter()
            best.append((wanted @ chunk.T).topk(10).values)
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        products = torch.cat(best, 1).topk(10).values
        return min(times) * len(times), ((wanted.shape[1] - products) / 2).cpu().numpy()


def main() -> None:
    library, job, runs, *arguments = sys.argv[1:]
    work = getattr(Peer(library), job)
    times = []
    for _ in range(int(runs)):
        start = time.perf_counter()
        value = work(*arguments)
        times.append(time.perf_counter() - start)
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"seconds": min(times), "value": value, "peak_bytes": peak_bytes}))


if __name__ == "__main__":
    main()
