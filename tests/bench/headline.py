"""Each workload on its usual shape, beside its ceiling and its peers."""

import math
import os

from harness import Bench, Timing, require_close, verdict


def streamed(bench: Bench, job: str) -> Timing:
    """With more runs than usual, since the plain read is the best of twelve passes."""
    return bench.product(job, runs=bench.runs * bench.sized(gpu=2, cpu=1))


def compare_with_read(bench: Bench, case: str, ours: Timing, *files: str) -> None:
    read = bench.ceiling("read", *files)
    bench.within(f"{case}: stream", ours.seconds["stream"], "plain read", read, 1.1)


def compare_with_peers(
    bench: Bench, case: str, ours: Timing, job: str, key: str, targets: dict[str, float]
) -> None:
    for library in bench.peers():
        peer = bench.peer(library, job, "x.npy")
        # The peers sum in float32, which is this far out on 2^30 values.
        require_close(
            f"{case} beside {library}", ours.record["result"][key], peer.record["value"], 1e-2
        )
        work, target = peer.seconds["work"], targets[library]
        label = f"{case}: stream + reduce"
        bench.faster(label, ours.seconds["work"], library, work, target, on_cpu=not bench.on_gpu)
        if library == "numpy" and job == "cov":
            bench.smaller(
                f"{case}: memory", ours.peak_bytes, library, peer.record["peak_bytes"], 10
            )


def stats(bench: Bench) -> None:
    power = bench.sized(gpu=30, cpu=27)
    case = f"stats 2^{power} float32"
    bench.generate("x.npy", str(2**power))
    ours = streamed(bench, "stats x.npy")
    require_close(case, ours.record["result"]["variance"], 1 / 12, 1e-3)
    compare_with_read(bench, case, ours, "x.npy")
    compare_with_peers(bench, case, ours, "stats", "stddev", {"cupy": 4, "torch": 4, "numpy": 3})
    if bench.on_gpu:
        kernel = bench.product("stats x.npy --chunk-size 4G", runs=2).seconds["kernel"]
        cub = bench.ceiling("sum", "4G")
        bench.within(f"{case}: kernel, one task", kernel, "CUB sum", cub, 1 / 0.9)


def cov(bench: Bench) -> None:
    shape = "202599x2475"
    case = f"cov {shape}"
    bench.generate("x.npy", shape)
    ours = streamed(bench, "cov x.npy -o cov.npy")
    require_close(case, ours.record["result"]["trace"], 2475 / 12, 1e-3)
    compare_with_read(bench, case, ours, "x.npy")
    compare_with_peers(bench, case, ours, "cov", "trace", {"cupy": 7, "torch": 4, "numpy": 1})
    for library in set(bench.peers()) & {"cupy"}:
        scripts = [bench.peer(library, "cov", "x.npy", "peer.npy", runs=1) for _ in range(2)]
        whole = min(script.seconds["process"] for script in scripts)
        bench.product("cov x.npy --expect peer.npy --rtol 1e-12", runs=1)
        bench.faster(f"{case}: process", ours.seconds["process"], f"{library} script", whole, 3.5)


def pi(bench: Bench) -> None:
    samples = bench.sized(gpu=2 * 10**11, cpu=10**9)
    ours = bench.product(f"pi --samples {samples}")
    result = ours.record["result"]
    require_close("pi", result["estimate"], math.pi, 2 * result["standard_error"])
    for library in bench.peers():
        drawn = samples // 50
        peer = bench.peer(library, "pi", str(drawn))
        require_close(f"pi by {library}", result["estimate"], peer.record["value"], 1e-3)
        seconds = peer.seconds["work"] * samples / drawn
        target = 10 if library == "torch" else 0
        bench.faster(
            f"pi {samples:.0e}", ours.seconds["work"], f"{library}, scaled", seconds, target
        )


def compare_with_bandwidth(bench: Bench, case: str, job: str) -> None:
    """Runs the job as one task, so that its kernel time is that of one long kernel."""
    if bench.on_gpu:
        ours = bench.product(f"{job} --chunk-size 8G", runs=2)
        copy = bench.ceiling("copy", str(ours.record["plan"]["bytes"] // 512 * 512))
        bench.within(
            f"{case}: kernel, one task", ours.seconds["kernel"], "GPU copy", copy, 1 / 0.85
        )


def vectors(bench: Bench) -> None:
    rows = bench.sized(gpu=202599, cpu=20000)
    shape = f"{rows}x2475"
    bench.generate("a.npy", shape)
    bench.generate("b.npy", shape, seed=1)
    bench.generate("x.npy", "2475", seed=2)
    for job, files in ("dot", ["a.npy", "b.npy"]), ("matvec", ["a.npy", "x.npy"]):
        command = " ".join([job, *files] + (["-o y.npy"] if job == "matvec" else []))
        ours = streamed(bench, command)
        value = ours.record["result"]["value"] if job == "dot" else bench.sum_of("y.npy")
        compare_with_read(bench, f"{job} {shape}", ours, *files)
        compare_with_bandwidth(bench, f"{job} {shape}", command)
        for library in bench.peers()[-1:]:
            peer = bench.peer(library, job, *files, runs=2)
            require_close(f"{job} beside {library}", value, peer.record["value"], 1e-2)
            case = f"{job} {shape}: stream + reduce"
            bench.faster(case, ours.seconds["work"], library, peer.seconds["work"], 0)

    ours = bench.product("add a.npy b.npy -o y.npy", runs=1)
    require_close("add", bench.sum_of("y.npy"), bench.sum_of("a.npy") + bench.sum_of("b.npy"), 1e-7)
    compare_with_bandwidth(bench, f"add {shape}", "add a.npy b.npy")
    for library in bench.peers()[-1:]:
        script = bench.peer(library, "add", "a.npy", "b.npy", "y.npy", runs=1).seconds["process"]
        bench.faster(
            f"add {shape}: process", ours.seconds["process"], f"{library} script", script, 0
        )


def matmul(bench: Bench) -> None:
    edge = bench.sized(gpu=8192, cpu=4096)
    case = f"matmul {edge}^3"
    bench.generate("a.npy", f"{edge}x{edge}")
    bench.generate("b.npy", f"{edge}x{edge}", seed=1)
    ours = bench.product("matmul a.npy b.npy -o y.npy")
    for library in bench.peers()[-1:]:
        call = bench.peer(library, "resident_matmul", "a.npy", "b.npy", runs=1).record["value"]
        bench.within(
            f"{case}: kernel", ours.seconds["kernel"], f"one BLAS call in {library}", call, 1.1
        )
        script = bench.peer(library, "matmul", "a.npy", "b.npy", "peer.npy", runs=1).seconds[
            "process"
        ]
        bench.product("matmul a.npy b.npy --expect peer.npy", runs=1)
        bench.faster(f"{case}: process", ours.seconds["process"], f"{library} script", script, 2)


def generate_codes(bench: Bench, codes: int, queries: int, bits: int) -> None:
    """The same seed, so that the queries are the first codes."""
    bench.generate("db.npy", f"{codes}x{bits // 8}", "uint8")
    bench.generate("q.npy", f"{queries}x{bits // 8}", "uint8")


def compare_top_10(bench: Bench, bits: int, codes: int, library: str) -> None:
    ours = bench.product("hamming db.npy --queries q.npy -k 10 -o near.npy")
    peer = bench.peer(library, "top_10", "db.npy", "q.npy", "near.npy", runs=1).record["value"]
    case = f"hamming top 10, 1024 x {codes:.0e} x {bits}"
    if bench.on_gpu:
        bench.faster(f"{case}: kernel", ours.seconds["kernel"], f"{library}, resident", peer, 32)
        alone = bench.product("hamming db.npy --queries q.npy -k 10 --streams 1").seconds["kernel"]
        bench.faster(f"{case}: kernel, one stream", alone, f"{library}, resident", peer, 32)
    else:
        seconds = ours.seconds["work"] + ours.seconds["write"]
        bench.faster(
            f"{case}: file to file", seconds, f"{library}, resident", peer, 2.5, on_cpu=True
        )


def hamming(bench: Bench) -> None:
    codes = bench.sized(gpu=10**8, cpu=10**6)
    for bits, radius, target in (64, 8, 3), (256, 64, 8):
        generate_codes(bench, codes, 1024, bits)
        if not bench.on_gpu:
            if bench.has("faiss"):
                compare_top_10(bench, bits, codes, "faiss")
            continue
        ours = bench.product(f"hamming db.npy --queries q.npy --radius {radius}")
        chance = sum(math.comb(bits, d) for d in range(radius + 1)) / 2**bits
        require_close(
            "matches", ours.record["result"]["matches"], 1024 * (1 + codes * chance), 0.03
        )
        case = f"hamming radius, 1024 x {codes:.0e} x {bits}: kernel"
        plain = bench.ceiling("popcount", str(bits))
        bench.faster(case, ours.seconds["kernel"], "plain popcount", plain, target)
        if bits == 256 and bench.has("torch"):
            compare_top_10(bench, bits, codes, "torch")

    codes = bench.sized(gpu=10**9, cpu=10**8)
    generate_codes(bench, codes, 1, 64)
    ours = bench.product("hamming db.npy --queries q.npy -k 10")
    compare_with_read(bench, f"hamming top 10, 1 x {codes:.0e} x 64", ours, "db.npy")

    codes = bench.sized(gpu=10**7, cpu=2 * 10**5)
    generate_codes(bench, codes, 1, 64)
    ours = bench.product("hamming db.npy --pairs --radius 8 -o near.npy", runs=1)
    expected = math.comb(codes, 2) * sum(math.comb(64, d) for d in range(9)) / 2**64
    require_close("pairs", ours.record["result"]["matches"], expected, 5 / math.sqrt(expected))
    case = f"hamming pairs, {codes:.0e} x 64: process"
    bench.under(case, ours.seconds["process"], 15 if bench.on_gpu else None)


def text(bench: Bench) -> None:
    """Our set-up counts too, because that is when the rows are found."""
    shape = "1000000x20"
    bench.generate("x.csv", shape, "float64")
    if not bench.has("pandas"):
        return
    for threads in len(os.sched_getaffinity(0)), 1:
        ours = bench.product(f"stats x.csv --threads {threads}")
        call, script = (
            bench.peer("pandas", "read_csv", "x.csv", str(threads), runs=runs)
            for runs in (bench.runs, 1)
        )
        require_close("text", ours.record["result"]["sum"], call.record["value"], 1e-9)
        for part, name, theirs in (
            ("total", "pandas.read_csv", call.seconds["work"]),
            ("process", "pandas script", script.seconds["process"]),
        ):
            case = f"stats of CSV {shape}, --threads {threads}: {part}"
            bench.faster(case, ours.seconds[part], name, theirs, 1, on_cpu=not bench.on_gpu)


def checkpoint(bench: Bench) -> None:
    """Saves 120 times as often as by default, and scales the cost of a save to the default."""
    bench.generate("x.npy", f"{bench.sized(gpu=202599, cpu=20000)}x2475")
    copies = bench.sized(gpu=300, cpu=10)
    job = "cov" + " x.npy" * copies + " --checkpoint saved --checkpoint-every 5s"
    seconds = bench.product(job, runs=1).seconds
    share = seconds["checkpoint"] / seconds["total"]
    cost = f"{share:.2%} of the time"
    bench.note("cov: a checkpoint every 5s", cost, verdict("2% at 10m", share / 120 < 0.02))
