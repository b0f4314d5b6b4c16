"""This build beside an earlier release, on the usual shape of each workload."""

from harness import Bench


def compare(bench: Bench, job: str, *parts: str) -> None:
    assert bench.release is not None
    ours, theirs = bench.in_turn(("gpubatch", job), (bench.release, job), runs=bench.runs)
    for part in parts:
        bench.within(f"{job}: {part}", ours.seconds[part], "release", theirs.seconds[part], 1.05)


def release(bench: Bench) -> None:
    if bench.release is None:
        return
    shape = f"{bench.sized(gpu=202599, cpu=20000)}x2475"
    bench.generate("a.npy", shape)
    bench.generate("b.npy", shape, seed=1)
    bench.generate("x.npy", "2475", seed=2)
    bench.generate("bytes.npy", f"{bench.sized(gpu=2500000, cpu=100000)}x784", "uint8")
    bench.generate("tiny.npy", "100")
    compare(bench, "stats tiny.npy", "process")
    for job in "stats a.npy", "dot a.npy b.npy", "matvec a.npy x.npy -o y.npy":
        compare(bench, job, "work")
        if bench.on_gpu:
            compare(bench, f"{job} --chunk-size 8G", "kernel")
    compare(bench, "dot bytes.npy bytes.npy", "work")
    compare(bench, "cov a.npy -o y.npy", "work", "process")
    compare(bench, "add a.npy b.npy -o y.npy", "process")
    compare(bench, "add a.npy b.npy" + (" --chunk-size 8G" if bench.on_gpu else ""), "kernel")
    compare(bench, f"pi --samples {bench.sized(gpu=2 * 10**11, cpu=10**9)}", "work")

    edge = bench.sized(gpu=8192, cpu=2048)
    bench.generate("a.npy", f"{edge}x{edge}")
    compare(bench, "matmul a.npy a.npy -o y.npy", "kernel", "process")
    bench.generate("db.npy", f"{bench.sized(gpu=10**8, cpu=10**6)}x32", "uint8")
    bench.generate("q.npy", "1024x32", "uint8")
    for search in "--radius 64", "-k 10":
        compare(bench, f"hamming db.npy --queries q.npy {search}", "kernel", "work")
