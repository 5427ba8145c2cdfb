"""Time relpfn beside its peers, and write `tables/speed/`. Each row says at which commit it was measured."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.speed.distilling import compare_distilled
from benchmarks.speed.features import compare_dfs
from benchmarks.speed.models import compare_generation, compare_prediction, compare_relational
from benchmarks.speed.reading import compare_reading
from benchmarks.speed.scale import measure_scale
from benchmarks.speed.training import compare_training
from benchmarks.speed.warehouse import measure_warehouse
from benchmarks.speed.wide import compare_wide
from relpfn.export import write_frame
from relpfn.paper.record import commit, hardware
from relpfn.paper.suites import find_suite


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("--released", type=Path, required=True, help="a checkout of the release to compare with")
    parser.add_argument("--dfs-python", type=Path, help="a Python with featuretools and fastdfs")
    parser.add_argument("--plurel-python", type=Path, help="a Python with plurel")
    parser.add_argument("--data", default="embedded", help="the suite whose databases DFS is timed on")
    parser.add_argument("--shops", type=Path, default=Path("runs/shops"), help="where generated warehouses are kept")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.01, 0.1], help="1 is 300 million orders")
    parser.add_argument("--only", nargs="+", help="these parts alone; the rows of the others are kept")
    given = parser.parse_args()

    #: each part's file, and its rows
    parts: dict[str, tuple[str, Callable[[], Iterator[dict[str, Any]]]]] = {
        "prediction": ("ratios", compare_prediction),
        "relational": ("ratios", lambda: compare_relational(given.released)),
        "distilling": ("ratios", lambda: compare_distilled(given.released)),
        "wide": ("ratios", lambda: compare_wide(given.released)),
        "reading": ("ratios", compare_reading),
        "training": ("ratios", lambda: compare_training(given.released)),
        "generation": ("ratios", lambda: compare_generation(given.plurel_python)),
        "dfs": ("ratios", lambda: compare_dfs(find_suite(given.data, Path()), given.dfs_python)),
        "scale": ("scale", measure_scale),
        "warehouse": ("warehouse", lambda: measure_warehouse(given.shops, given.scales)),
    }
    for unknown in set(given.only or ()) - set(parts):
        parser.error(f"there is no part {unknown!r}; the parts are {', '.join(parts)}")
    for part in given.only or parts:
        name, measure = parts[part]
        path = Path("tables/speed", f"{name}.csv")
        others = pd.read_csv(path, dtype="str").query("part != @part").to_dict("records") if path.exists() else []
        rows = []
        for row in measure():
            print(*row.values(), sep=" | ", flush=True)
            rows.append(row | {"part": part, "commit": commit(Path()), "hardware": hardware()})
            write_frame(pd.DataFrame([*others, *rows]), path)


if __name__ == "__main__":
    main()
