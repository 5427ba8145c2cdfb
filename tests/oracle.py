"""Random databases, and DFS by brute force: plain loops over dictionaries, one cutoff at a time."""

import statistics
from collections import Counter

import numpy as np
import pandas as pd

from relpfn import Table

DAY0 = pd.Timestamp("2020-01-01")


def random_tables(seed):
    """Self-references, cycles, double links, gaps, dangling keys and tied times. No table inherits its time."""
    rng = np.random.default_rng(seed)
    names = [f"t{index}" for index in range(rng.integers(1, 5))]
    timed = {name: name == names[-1] or rng.random() < 0.6 for name in names}
    tables = {}
    for name in names:
        size = int(rng.integers(4, 22))
        df = pd.DataFrame({"id": rng.permutation(size)})
        df["n"] = np.where(rng.random(size) < 0.2, np.nan, rng.integers(-5, 6, size) / 3)
        df["c"] = pd.Series(rng.choice(["a", "b", "c", None], size), dtype="str")
        df["seen"] = DAY0 + pd.to_timedelta(rng.integers(0, 12, size), "D")
        if timed[name]:
            df["at"] = (DAY0 + pd.to_timedelta(pd.Series(rng.integers(0, 10, size)), "D")).mask(rng.random(size) < 0.1)
        parents = [parent for parent in names if timed[name] or not timed[parent]]
        links = {f"k{index}": str(rng.choice(parents)) for index in range(rng.integers(0, 3))}
        for key in links:
            df[key] = np.append(0, np.where(rng.random(size - 1) < 0.15, np.nan, rng.integers(0, 6, size - 1)))
        tables[name] = Table(df, "id", links, "at" if timed[name] else None, categorical=["c"])
    return tables


def present(values):
    return [value for value in values if not pd.isna(value)]


def mode(values):
    counts = Counter(values)
    return min(counts, key=lambda value: (-counts[value], value))


def summarise(subject, values, is_category):
    functions = {"mode": mode} if is_category else {"mean": statistics.fmean, "min": min, "max": max}
    return {f"{name}({subject})": f(present(values)) if present(values) else np.nan for name, f in functions.items()}


class Oracle:
    def __init__(self, tables, cutoff):
        self.tables, self.cutoff = tables, cutoff
        self.rows = {
            name: [row for row in table.df.to_dict("records") if table.time_column is None or row["at"] < cutoff]
            for name, table in tables.items()
        }

    def find(self, name, key, since=pd.NaT):
        """A visible row, or one that is no younger than `since`."""
        rows = self.tables[name].df.to_dict("records")
        arrived = [row for row in rows if row.get("at", pd.NaT) <= since]
        return next((row for row in self.rows[name] + arrived if row["id"] == key), {})

    def children(self, name):
        for child, table in self.tables.items():
            for key, parent in table.foreign_keys.items():
                if parent == name:
                    ambiguous = parent == child or list(table.foreign_keys.values()).count(parent) > 1
                    yield child, key, f"{child}[{key}]" if ambiguous else child

    def under(self, child, key, row):
        return [candidate for candidate in self.rows[child] if row and candidate[key] == row["id"]]

    def columns(self, path, rows):
        return summarise(f"{path}.n", [r.get("n") for r in rows], False) | summarise(
            f"{path}.c", [r.get("c") for r in rows], True
        )

    def aggregates(self, path, rows):
        return {f"count({path})": len(rows)} | self.columns(path, rows)

    def describe(self, name, row, prefix="", depth=2):
        table = self.tables[name]
        out = {prefix + column: row.get(column, np.nan) for column in "nc"}
        for column in present(["seen", table.time_column]):
            known = row and (row[column] < self.cutoff or column == "at")
            out[f"days_since({prefix}{column})"] = (self.cutoff - row[column]).days if known else np.nan
        if not depth:
            return out
        for key, parent in table.foreign_keys.items():
            above = self.find(parent, row.get(key), row.get("at", pd.NaT))
            out |= self.describe(parent, above, f"{prefix}{key}.", depth - 1)
        for child, key, step in self.children(name):
            rows = self.under(child, key, row)
            out |= self.aggregates(prefix + step, rows)
            if depth > 1:
                out |= self.second_hop(child, key, step, rows)
        return out

    def second_hop(self, child, via, path, rows):
        out = {}
        for key, parent in self.tables[child].foreign_keys.items():
            if key != via:
                out |= self.columns(f"{path}.{key}", [self.find(parent, row[key]) for row in rows])
        for grandchild, key, step in self.children(child):
            groups = [self.under(grandchild, key, row) for row in rows]
            out |= self.aggregates(f"{path}.{step}", sum(groups, []))
            inner = [self.aggregates(step, group) for group in groups]
            for name in self.aggregates(step, []):
                out |= summarise(f"{path}.{name}", [values[name] for values in inner], name.startswith("mode"))
            for same in ("min", "max"):
                del out[f"{same}({path}.{same}({step}.n))"]
        return out
