"""Generated databases for the tests of what was known when. Their names give nothing away."""

import numpy as np
import pandas as pd

START, DAY = pd.Timestamp("2023-01-01"), pd.Timedelta("1D")
TODAY = START + 600 * DAY


def moments(days):
    return pd.Series(START + pd.to_timedelta(np.asarray(days), "D")).dt.round("s")


def members(seed=0, size=800, loyalty=4):
    """People, and their visits until TODAY. Those of kind 1 stay `loyalty` times as long."""
    rng = np.random.default_rng(seed)
    kind, joined = rng.integers(0, 2, size), rng.uniform(0, 590, size)
    stay = rng.exponential(150 * np.where(kind, loyalty, 1)).clip(max=700)
    who = np.repeat(np.arange(size), 1 + rng.poisson(stay / 30))
    is_first = np.diff(who, prepend=-1) > 0
    day = joined[who] + np.where(is_first, 0.01, rng.random(len(who)) * stay[who])
    visits = pd.DataFrame({"socio_id": who, "t": moments(day), "v": rng.gamma(2, 30, len(who)).round(2)})
    visits = visits[visits["t"] < TODAY].sort_values("t", ignore_index=True)
    people = pd.DataFrame({"socio_id": np.arange(size), "t0": moments(joined), "kind": kind})
    return {"socios": people, "visitas": visits.assign(visita_id=np.arange(len(visits)))}


def history(tables):
    visits = tables["visitas"].groupby("socio_id")
    found = visits.agg(first=("t", "min"), last=("t", "max"), total=("v", "sum"), n=("v", "size"), mean=("v", "mean"))
    return found.reindex(tables["socios"]["socio_id"]).reset_index(drop=True)


def adding(tables, name, **columns):
    return tables | {name: tables[name].assign(**columns)}


def until_today(dates):
    return dates.where(dates < TODAY)
