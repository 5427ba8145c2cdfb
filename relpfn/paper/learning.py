"""How much a run has learnt: its training loss, beside the loss of a guess that ignores every column."""

import numpy as np
import pandas as pd

from relpfn.model.trainer import Batch
from relpfn.paper.experiment import Experiment
from relpfn.paper.families import FAMILIES

LOSS_COLUMNS = ["family", "train_seed", "step", "loss", "base_rate_loss"]


def learning_curves(experiment: Experiment) -> pd.DataFrame:
    """Both losses for each trained family and seed, as means over the steps since the row before."""
    rows = []
    for family in (name for name in experiment.profile.families if FAMILIES[name].corpus):
        for seed in experiment.profile.seeds_of(family):
            log, schedule = experiment.training_log(family, seed), experiment.schedule(family, seed)
            for span, loss in zip(np.array_split(np.arange(log["steps"]), len(log["loss"])), log["loss"], strict=True):
                guess = np.mean([base_rate_loss(schedule.batch_at(step)) for step in span])
                rows.append((family, seed, span[-1] + 1, loss, round(guess, 4)))
    return pd.DataFrame(rows, columns=LOSS_COLUMNS)


def base_rate_loss(batch: Batch) -> float:
    """The queries' log loss when each gets its context's share of positives, by Laplace's rule."""
    context, queries = np.split(batch.target, [batch.context], axis=1)
    rate = (context.sum(1, keepdims=True) + 1) / (batch.context + 2)
    return float(-np.log(np.where(queries == 1, rate, 1 - rate)).mean())
