"""Mean average precision of the ranker, and of two baselines that are worked out here, apart from the library."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

import relpfn
from benchmarks.accuracy.tasks import Label, Split


def score_ranker(split: Split, label: Label) -> dict[str, float]:
    settings, (key, cutoff) = split.settings, (split.settings["key"], _cutoff(split))
    assert split.db is not None
    ranker = relpfn.RelationalRanker(
        split.db, settings["entity"], items=settings["items"], events=settings["events"], horizon=settings["horizon"]
    )
    own_key = split.db.tables[settings["entity"]].primary_key
    rows = pd.DataFrame({own_key: split.test[key], "cutoff": cutoff})
    ranked = ranker.fit(until=cutoff).recommend(rows, k=settings["k"])
    lists = ranked.iloc[:, 3].groupby(ranked.iloc[:, 0]).agg(list)  # the columns are key, cutoff, rank, item, score
    return _scores(split, (lists.get(entity, []) for entity in split.test[key]))


def score_best_sellers(split: Split, label: Label) -> dict[str, float]:
    """Everyone is offered what most entities took lately."""
    return _scores(split, [_best_sellers(_past_events(split), split.settings["k"])] * len(split.test))


def score_own_history(split: Split, label: Label) -> dict[str, float]:
    """Each entity is offered what it took most often, then most lately, then what sells best."""
    events = _past_events(split)
    pairs = events.groupby(["entity", "item"])["weight"].agg(["size", "sum"]).reset_index()
    pairs["sales"] = pairs["item"].map(_recent_sales(events))
    own = pairs.sort_values(["size", "sum", "sales"], ascending=False).groupby("entity")["item"].agg(list)
    popular = _best_sellers(events, split.settings["k"])
    lists = (list(dict.fromkeys(own.get(entity, []) + popular)) for entity in split.test[split.settings["key"]])
    return _scores(split, lists)


def average_precision(ranked: list, wanted: np.ndarray, k: int) -> float:
    hits = np.isin(ranked[:k], wanted)
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(precisions[hits].sum() / min(len(wanted), k))


def _scores(split: Split, lists: Iterable[list]) -> dict[str, float]:
    pairs = zip(lists, split.test[split.target], strict=True)
    return {"map": float(np.mean([average_precision(ranked, wanted, split.settings["k"]) for ranked, wanted in pairs]))}


def _cutoff(split: Split) -> pd.Timestamp:
    (cutoff,) = split.test[split.settings["time"]].unique()
    return cutoff


def _past_events(split: Split) -> pd.DataFrame:
    """Entity, item and weight of the events before the cutoff. The weight falls by a factor e for each horizon."""
    assert split.db is not None
    table = split.db.tables[split.settings["events"]]
    link_to = {parent: column for column, parent in table.foreign_keys.items()}
    age = (_cutoff(split) - table.df[table.time_column]) / pd.Timedelta(split.settings["horizon"])
    entities, items = (table.df[link_to[split.settings[name]]] for name in ("entity", "items"))
    return pd.DataFrame({"entity": entities, "item": items, "weight": np.exp(-age.where(age > 0))}).dropna()


def _recent_sales(events: pd.DataFrame) -> pd.Series:
    """For each item. An entity counts at most once."""
    return events.groupby(["item", "entity"])["weight"].sum().clip(upper=1).groupby("item").sum()


def _best_sellers(events: pd.DataFrame, k: int) -> list:
    return list(_recent_sales(events).nlargest(k).index)
