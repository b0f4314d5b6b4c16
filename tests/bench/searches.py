"""`knn` beside the inexact peers, with the share of true neighbours that each of them misses."""

import sys

from harness import Bench, Timing

Targets = dict[tuple[str, str], float]


def generate_unit_rows(bench: Bench, name: str, rows: int, columns: int, seed: int) -> None:
    bench.product(
        f"generate -o normal.npy --shape {rows}x{columns} --dtype float32 --seed {seed}"
        " --fill normal",
        runs=1,
    )
    formula = "x/sqrt(sum(x*x,axis=1,keepdims=True))"
    bench.product(f"eval {formula} normal.npy -o {name} --output-dtype float32", runs=1)
    (bench.folder / "normal.npy").unlink()


def top_k(bench: Bench, case: str, k: int, targets: Targets) -> Timing:
    ours = bench.product(f"knn db.npy --queries q.npy -k {k} -o truth.npy")
    measure = "kernel" if bench.on_gpu else "work"
    for (library, dtype), target in targets.items():
        if not bench.has(library):
            continue
        files = "db.npy", "q.npy", "truth.npy"
        peer = bench.script("search_peers.py", library, library, dtype, *files)
        if peer["missed"] > 0.05:
            sys.exit(f"{case}: {library} finds other neighbours")
        bench.faster(
            f"knn {case}, k = {k}: {measure}",
            ours.seconds[measure],
            f"{library} {dtype}, misses {peer['missed']:.3%}",
            peer["seconds"],
            target,
            on_cpu=not bench.on_gpu,
        )
    return ours


def in_a_formula(bench: Bench, case: str) -> None:
    plain = bench.product("knn db.npy --queries q.npy -k 10 -o truth.npy")
    ours = bench.product("eval knn(x*2,q*2,k=10).indices x=db.npy q=q.npy --expect truth.npy")
    bench.within(
        f"knn(f(x)) {case}: work", ours.seconds["work"], "knn", plain.seconds["work"], 1.15
    )


def knn(bench: Bench) -> None:
    if not bench.on_gpu:
        generate_unit_rows(bench, "db.npy", 200_000, 256, 1)
        generate_unit_rows(bench, "q.npy", 2000, 256, 2)
        top_k(bench, "2000 x 200000 x 256", 10, {("faiss", "float32"): 1})
        in_a_formula(bench, "2000 x 200000 x 256")
        return

    half, single, torch = ("flashlib", "bfloat16"), ("flashlib", "float32"), ("torch", "float32")
    cases: dict[int, dict[int, Targets]] = {
        128: {10: {half: 1.5, single: 0, torch: 0}, 100: {half: 3, single: 3}},
        768: {10: {half: 2.5, single: 7, torch: 8}},
    }
    for columns, searches in cases.items():
        generate_unit_rows(bench, "db.npy", 2**20, columns, 1)
        generate_unit_rows(bench, "q.npy", 8192, columns, 2)
        case = f"8192 x 2^20 x {columns}"
        for k, targets in searches.items():
            top_k(bench, case, k, targets)
        blas = bench.product("knn db.npy --queries q.npy -k 10 --filter blas", runs=1)
        bench.under(f"knn {case}, k = 10, --filter blas: kernel", blas.seconds["kernel"], None)
        in_a_formula(bench, case)

    generate_unit_rows(bench, "q.npy", 16, 768, 2)
    ours = bench.product("knn db.npy --queries q.npy -k 10", runs=2 * bench.runs)
    read = bench.ceiling("read", "db.npy")
    bench.within("knn 16 x 2^20 x 768: stream", ours.seconds["stream"], "plain read", read, 1.15)


def crowds(bench: Bench) -> None:
    """Near copies far from the first rows, and so from the centre: the filter rules out none."""
    rows, queries = bench.sized(gpu=2**18, cpu=2**14), bench.sized(gpu=8192, cpu=512)
    generate_unit_rows(bench, "first.npy", 64, 256, 0)
    for name, count, seed in ("db.npy", rows, 1), ("q.npy", queries, 2):
        generate_unit_rows(bench, "unit.npy", count, 256, seed)
        bench.product(f"eval x+100 unit.npy -o {name} --output-dtype float32", runs=1)
    job = "knn first.npy db.npy --queries q.npy -k 10"
    plain = bench.product(f"{job} --filter none -o truth.npy", runs=2)
    ours = bench.product(f"{job} --expect truth.npy", runs=2)
    case = f"knn in a crowd, {queries} x {rows} x 256: kernel"
    bench.within(case, ours.seconds["kernel"], "--filter none", plain.seconds["kernel"], 2)


def duplicates(bench: Bench) -> None:
    rows = bench.sized(gpu=4 * 10**6, cpu=20_000)
    bench.product(f"generate -o x.npy --shape {rows}x768 --dtype float32 --fill normal", runs=1)
    ours = bench.product("knn x.npy --groups --metric cosine --radius 0.05 -o groups.npy", runs=1)
    if ours.record["result"]["groups"] != rows:
        sys.exit("random rows were taken for duplicates")
    case = f"knn --groups, {rows} x 768, cosine: process"
    bench.under(case, ours.seconds["process"], 45 if bench.on_gpu else None)
