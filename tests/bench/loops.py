"""`kmeans` and `pca`, the eigenproblem of `cov`, and products in formulas."""

import gzip
import statistics
from pathlib import Path

from harness import Bench, Timing, require_close, verdict

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")


def generate_normal(bench: Bench, name: str, shape: str, seed: int = 0) -> None:
    bench.product(
        f"generate -o {name} --shape {shape} --dtype float32 --fill normal --seed {seed}", runs=1
    )


def iteration_seconds(bench: Bench, job: str, extra: int = 10) -> tuple[float, Timing]:
    """From the whole job with more and with fewer, so that the host's share counts too."""
    few, many = (
        bench.product(f"{job} --tolerance 0 --iterations {n}", runs=2) for n in (1, 1 + extra)
    )

    def after_setup(timing: Timing) -> float:
        return timing.seconds["total"] - timing.seconds["setup"]

    return (after_setup(many) - after_setup(few)) / extra, many


def kmeans_on_gpu(bench: Bench) -> None:
    for power, columns, k, target in (22, 128, 4096, 1), (21, 768, 8192, 1.5):
        generate_normal(bench, "x.npy", f"{2**power}x{columns}")
        job = f"kmeans x.npy -k {k}"
        case = f"kmeans 2^{power} x {columns}, k = {k}"
        seeded = bench.product(f"{job} --iterations 1 -o start.npy", runs=1)
        bench.under(
            f"{case}, the start and one iteration: process", seeded.seconds["process"], None
        )
        bench.product(f"{job} --init start.npy --iterations 0 --save-labels labels.npy", runs=1)
        ours, _ = iteration_seconds(bench, f"{job} --init start.npy", 20)
        for library, aim in ("flash_kmeans", target), ("torch", 6):
            if bench.has(library):
                peer = bench.script(
                    "loop_peers.py",
                    library,
                    "iteration",
                    library,
                    "x.npy",
                    "start.npy",
                    "labels.npy",
                )
                name = f"{library}, mislabels {peer['wrong']:.3%}"
                bench.faster(f"{case}: iteration", ours, name, peer["seconds"], aim)

    bench.product("kmeans x.npy -k 256 --iterations 0 -o start.npy", runs=1)
    ours, _ = iteration_seconds(bench, "kmeans x.npy -k 256 --init start.npy --memory 1536m")
    case = "kmeans 2^21 x 768, k = 256, --memory of a quarter: iteration"
    bench.within(case, ours, "plain read", bench.ceiling("read", "x.npy"), 1.2)


def kmeans_on_cpu(bench: Bench) -> None:
    (bench.folder / "x.bin").write_bytes(gzip.decompress(FASHION_MNIST.read_bytes())[16:])
    bench.product(
        "eval x x.bin --dtype uint8 --shape 60000x784 -o x.npy --output-dtype uint8", runs=1
    )
    bench.product("kmeans x.npy -k 256 --iterations 0 -o start.npy", runs=1)
    seconds, ours = iteration_seconds(bench, "kmeans x.npy -k 256 --init start.npy")
    peer = bench.script("loop_peers.py", "sklearn", "lloyd", "x.npy", "start.npy")
    require_close("inertia", ours.record["result"]["inertia"], peer["inertia"], 1e-6)
    case = "kmeans Fashion-MNIST, k = 256: iteration"
    bench.faster(case, seconds, "scikit-learn", peer["seconds"], 1, on_cpu=True)

    for k in 10, 64:
        runs = [bench.product(f"kmeans x.npy -k {k} --seed {seed}", runs=1) for seed in range(10)]
        theirs = bench.script("loop_peers.py", "sklearn", "mean_inertia", "x.npy", str(k))[
            "inertia"
        ]
        ratio = statistics.mean(run.record["result"]["inertia"] for run in runs) / theirs
        case = f"kmeans Fashion-MNIST, k = {k}: mean inertia of ten seeds"
        bench.note(case, f"{ratio:.4f}x scikit-learn's", verdict("1.01x", ratio <= 1.01))


def kmeans(bench: Bench) -> None:
    if bench.on_gpu:
        kmeans_on_gpu(bench)
    elif FASHION_MNIST.exists() and bench.has("sklearn"):
        kmeans_on_cpu(bench)


def products_in_formulas(bench: Bench) -> None:
    generate_normal(bench, "x.npy", f"{bench.sized(gpu=2**22, cpu=2**18)}x512")
    generate_normal(bench, "w.npy", "512x32", 1)
    # With a float64 mean, the command sums in float64 as a formula does.
    bench.product("cov x.npy --save-mean m.npy", runs=1)
    for formula, inputs, command in (
        ("(x-m)@w", "m=m.npy w=w.npy", "matmul x.npy w.npy --center m.npy"),
        ("(2*x).T@(2*x)", "", "cov x.npy"),
        ("pca(abs(x),k=10).components", "", "pca x.npy -k 10"),
    ):
        ours = bench.product(f"eval {formula} x=x.npy {inputs} -o y.npy")
        plain = bench.product(f"{command} -o y.npy")
        name = command.split()[0]
        bench.within(
            f"{formula}: stream", ours.seconds["stream"], name, plain.seconds["stream"], 1.15
        )


def pca(bench: Bench) -> None:
    generate_normal(bench, "x.npy", "8000x6000")
    ours = bench.product(
        "cov x.npy --pca 10 --save-components w.npy", runs=bench.sized(gpu=2, cpu=1)
    )
    bench.under(
        "cov --pca 10, 6000 columns: finish", ours.seconds["write"], 1.5 if bench.on_gpu else None
    )
    if not bench.on_gpu:
        return

    generate_normal(bench, "x.npy", "8000x64800")
    ours = bench.product("pca x.npy -k 20 -o w.npy")
    case = (
        f"pca -k 20, 8000 x 64800, residual {ours.record['result']['residual']:.0e}: after set-up"
    )
    if bench.has("torch"):
        peer = bench.script("loop_peers.py", "torch", "low_rank", "x.npy", "20")
        seconds = ours.seconds["total"] - ours.seconds["setup"]
        bench.within(
            case, seconds, f"pca_lowrank, residual {peer['residual']:.0e}", peer["seconds"], 2
        )

    bench.generate("x.npy", "2500000x784", "uint8")
    ours = bench.product("cov x.npy", runs=2 * bench.runs)
    read = bench.ceiling("read", "x.npy")
    bench.within("cov 2500000 x 784 uint8: stream", ours.seconds["stream"], "plain read", read, 1.2)
