"""In-context prediction on relational databases, and a reproduction of the paper "Curriculum Matters"."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relpfn.benchmarks.embedded import load_lahman as load_lahman
    from relpfn.data.database import Database as Database
    from relpfn.data.table import DataError as DataError
    from relpfn.data.table import DataWarning as DataWarning
    from relpfn.data.table import Table as Table
    from relpfn.estimators.backtest import backtest as backtest
    from relpfn.estimators.classifier import PFNClassifier as PFNClassifier
    from relpfn.estimators.relational import RelationalClassifier as RelationalClassifier
    from relpfn.features.flatten import dfs as dfs
    from relpfn.labels import Events as Events
    from relpfn.labels import make_labels as make_labels
    from relpfn.labels import make_rows as make_rows
    from relpfn.model.checkpoint import load_model as load_model
    from relpfn.model.checkpoint import load_rdbpfn as load_rdbpfn
    from relpfn.prior.plurel import sample_database as sample_database
    from relpfn.prior.plurel import sample_table as sample_table

# Each name is imported on first use, so that DFS alone does not wait for PyTorch.
_HOMES = {
    "benchmarks.embedded": ["load_lahman"],
    "data.database": ["Database"],
    "data.table": ["DataError", "DataWarning", "Table"],
    "estimators.backtest": ["backtest"],
    "estimators.classifier": ["PFNClassifier"],
    "estimators.relational": ["RelationalClassifier"],
    "features.flatten": ["dfs"],
    "labels": ["Events", "make_labels", "make_rows"],
    "model.checkpoint": ["load_model", "load_rdbpfn"],
    "prior.plurel": ["sample_database", "sample_table"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"relpfn.{module}"), name)
    raise AttributeError(f"module 'relpfn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
