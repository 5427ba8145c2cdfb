"""How time and memory are measured."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

CHECKOUT = Path(__file__).parents[2]
ONE_THREAD = ("OMP_NUM_THREADS=1",)
PEERS = Path(__file__).parent / "peers"


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median time of `work`, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times[1:])


def peak_gb() -> float:
    """The most memory that this process has held."""
    if sys.platform == "linux":  # there, ru_maxrss would include the parent process
        with open("/proc/self/status") as status:
            peak = 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / 1e9, 2)


def run_script(python: str | Path, *arguments: object) -> dict[str, Any]:
    """What a script prints last, as JSON; or its error."""
    done = subprocess.run([str(python), *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        return {"error": done.stderr.strip().splitlines()[-1][:200]}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def run_with(checkout: Path, *arguments: object, environment: Sequence[str] = ()) -> dict[str, Any]:
    """What a script prints last, when it imports the relpfn of `checkout`."""
    path = os.pathsep.join([str(checkout.resolve()), str(CHECKOUT)])  # the second for `benchmarks`
    result = run_script("env", f"PYTHONPATH={path}", *environment, sys.executable, "-P", *arguments)
    if "error" in result:
        raise RuntimeError(f"{arguments[0]} failed with the relpfn of {checkout}: {result['error']}")
    return result


def comparison(work: str, case: str, ours: float, peer: str, theirs: float, note: str = "") -> dict[str, Any]:
    timings = {"ours_seconds": round(ours, 4), "peer": peer, "peer_seconds": round(theirs, 4)}
    return {"work": work, "case": case} | timings | {"ratio": round(theirs / ours, 1), "note": note}
