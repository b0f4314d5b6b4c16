"""Random chains of methods, beside xarray.

GPUBATCH_CHAINS=COUNT or COUNT,SEED runs more of them, on every core; `pytest -s` shows each fault
as it is found. A fault names its seed, so GPUBATCH_CHAINS=1,SEED repeats it.
"""

import multiprocessing
import os

from random_chains import fault_of_chain


def test_random_chains_give_what_xarray_gives():
    count, first, *_ = [*map(int, os.environ.get("GPUBATCH_CHAINS", "60").split(",")), 0]
    faults = []
    with multiprocessing.get_context("spawn").Pool(
        min(count, len(os.sched_getaffinity(0)))
    ) as pool:
        for fault in filter(None, pool.imap_unordered(fault_of_chain, range(first, first + count))):
            print(fault, flush=True)
            faults.append(fault)
    assert not faults, f"{len(faults)} of {count} chains differ from xarray"
