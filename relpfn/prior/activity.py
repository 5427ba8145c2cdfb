"""Databases in which the past says something about the future: entities that arrive, act, cool off and leave.

PluRel's rows are evenly spaced and never stop, so it holds nothing like churn. Here each entity has a hidden
mood that drifts, drives how often it acts and what its rows say, and makes it more or less likely to leave.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from relpfn.data.database import Database
from relpfn.data.table import Table
from relpfn.prior.tabular import coarsen, log_uniform, random_function, sample_causes, write_down

PERIODS, DAYS = 72, 14  # time is simulated in 72 fortnights
START = np.datetime64("2000-01-01", "us")
TRAITS = 3
MAX_EVENTS = 15_000  # a table, roughly


def sample_event_database(rng: Generator, entities: int) -> Database:
    """A table `entities`, and one to three tables `events<i>`, some with a parent or a child of their own."""
    width = int(rng.integers(1, 7))
    causes = sample_causes(rng, entities, width + TRAITS + 1)
    shown, discrete = coarsen(rng, causes[:, :width])
    weight = np.append(np.full(width, log_uniform(rng, 0.05, 1.5)) * rng.random(width), np.ones(TRAITS + 1))
    traits = np.column_stack([random_function(rng, causes, weight * rng.random(len(weight))) for _ in range(TRAITS)])

    born = rng.random(entities) ** log_uniform(rng, 0.5, 2) * rng.uniform(1, 1.6)
    born = np.floor((born - born.max() + 1) * PERIODS * 0.98)
    age = np.arange(PERIODS) - born[:, None]
    memory = 1 - log_uniform(rng, 0.02, 0.5)
    drift = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(TRAITS, entities, PERIODS)))
    mood = traits.T[:, :, None] + drift * log_uniform(rng, 0.2, 1.5)  # (traits, entities, periods)

    risk = np.log(log_uniform(rng, 0.002, 0.12)) + np.tensordot(rng.normal(size=TRAITS) * 0.7, mood, 1)
    risk += rng.uniform(-0.8, 0.6) * (np.log1p(age.clip(min=0)) - 2)
    alive = (age >= 0) & (np.cumsum((rng.random(age.shape) < expit(risk)) & (age > 0), 1) == 0)

    columns = {f"x{i}": x for i, x in enumerate(write_down(rng, shown, discrete, causes[:, -1]).T)}
    dated = rng.random() < 0.7
    frame = pd.DataFrame({"id": np.arange(entities)} | columns | ({"joined": _dates(born)} if dated else {}))
    tables = {"entities": Table(frame, "id", time_column="joined" if dated else None)}
    for index in range(rng.integers(1, 4)):
        tables |= _events(rng, f"events{index}", mood, age, alive)
    return Database(tables, trusted=True)


def _events(rng: Generator, name: str, mood: np.ndarray, age: np.ndarray, alive: np.ndarray) -> dict[str, Table]:
    period = np.arange(PERIODS)
    appetite = np.tensordot(np.append(rng.uniform(0.3, 1.3), rng.normal(size=TRAITS - 1) * 0.35), mood, 1)
    season = (
        rng.uniform(0, 0.6) * np.sin(period * rng.uniform(0.1, 1) + rng.uniform(0, 6))
        + period / PERIODS * rng.normal() * 0.5
    )
    rate = np.exp(appetite.clip(max=4) + season) * (1 + age.clip(min=0)) ** -(rng.random() ** 2 * 1.2)
    rate *= np.where(alive, 1, (age >= 0) * 0.05 * rng.random() ** 3)  # a few who left come back
    rate *= min(log_uniform(rng, 0.03, 1.5) * alive.sum(), MAX_EVENTS) / (rate.sum() + 1e-9)
    counts = rng.poisson(rate) + (age == 0) * (rng.random() < 0.4)  # some join by acting
    every = int(rng.choice([0, 0, 0, 2, 4]))
    if every:  # a report each season, not a stream of events
        counts = (alive & (period % every == 0) & (rng.random(age.shape) < expit(appetite + rng.uniform(0, 4)))) * 1
    owner, when = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), PERIODS)
    state = mood[:, owner, when].T
    dates = _dates(when + (0.5 if every else rng.random(len(when))))

    links, tables = {"entity": "entities"}, {}
    columns = {"id": np.arange(len(owner)), "entity": owner, "at": dates} | _marks(rng, state, rng.integers(0, 6))
    if rng.random() < 0.35:
        quality = np.sort(rng.normal(size=int(log_uniform(rng, 5, 200))))
        taste = state @ rng.normal(size=TRAITS) * 0.5 + rng.normal(size=len(owner))
        columns["item"], links["item"] = np.searchsorted(quality[1:], taste), f"{name}_items"
        items = {"id": np.arange(len(quality))} | _marks(rng, quality[:, None], rng.integers(1, 4))
        tables[f"{name}_items"] = Table(pd.DataFrame(items), "id")
    if rng.random() < 0.25:
        event = np.repeat(columns["id"], rng.poisson(np.exp((state @ rng.normal(size=TRAITS) * 0.4).clip(max=1.5))))
        parts = {"event": event} | _marks(rng, state[event], rng.integers(0, 3))
        tables[f"{name}_parts"] = Table(pd.DataFrame(parts), foreign_keys={"event": name})
    return tables | {name: Table(pd.DataFrame(columns), "id", links, "at")}


def _marks(rng: Generator, state: np.ndarray, count: int | np.integer) -> dict[str, np.ndarray]:
    """Columns that show the hidden state through noise: amounts, counts, flags and kinds."""
    marks: dict[str, np.ndarray] = {}
    for index in range(count):
        signal = state @ rng.normal(size=state.shape[1]) * log_uniform(rng, 0.03, 0.8)
        value = (signal + rng.normal(size=len(state)) * log_uniform(rng, 0.3, 1.2)).clip(-6, 6)
        kinds = np.array(list("abcde"))[np.searchsorted(np.sort(rng.normal(size=rng.integers(1, 5))), value)]
        marks[f"x{index}"] = (value, np.exp(value), np.floor(np.exp(value)), 1.0 * (value > rng.normal()), kinds)[
            rng.integers(5)
        ]
    return marks


def _dates(periods: np.ndarray) -> np.ndarray:
    return START + (periods * DAYS * 86_400).astype("timedelta64[s]")
