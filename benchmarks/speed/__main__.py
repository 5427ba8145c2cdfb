"""Measure everything in one run, and write `tables/speed/`."""

import argparse
from itertools import chain
from pathlib import Path

import pandas as pd

from benchmarks.speed.features import compare_dfs
from benchmarks.speed.models import compare_generation, compare_prediction, compare_training
from benchmarks.speed.scale import measure_scale
from relpfn.export import write_frame
from relpfn.paper.suites import find_suite
from relpfn.paper.record import hardware


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("--dfs-python", type=Path, required=True, help="a Python with featuretools and fastdfs")
    parser.add_argument("--plurel-python", type=Path, required=True, help="a Python with plurel")
    parser.add_argument("--data", default="embedded", help="the suite whose databases DFS is timed on")
    parser.add_argument(
        "--prototype", type=Path, help="a Python file with baseline CellTransformer and KernelNet classes"
    )
    arguments = parser.parse_args()

    ratios = chain(
        compare_prediction(arguments.prototype),
        compare_training(arguments.prototype) if arguments.prototype else (),
        compare_generation(arguments.plurel_python),
        compare_dfs(find_suite(arguments.data, Path()), arguments.dfs_python),
    )
    for name, results in (("ratios", ratios), ("scale", measure_scale())):
        rows = []
        for row in results:
            print(*row.values(), sep=" | ", flush=True)
            rows.append(row | {"hardware": hardware()})
            write_frame(pd.DataFrame(rows), f"tables/speed/{name}.csv")


if __name__ == "__main__":
    main()
