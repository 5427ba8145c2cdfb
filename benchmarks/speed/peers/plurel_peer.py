"""Time the `plurel` package on one thread, in its own environment: `python plurel_peer.py <tables> <databases>`."""

import json
import sys
import time

import numpy as np
import torch
from plurel import Config, SyntheticDataset
from plurel.scm import SCM
from plurel.utils import TableType, set_random_seed
from torch_frame import stype


def make_table(seed: int, width: int, config: Config) -> None:
    set_random_seed(seed)
    columns = {
        f"x{index}": {"_stype": stype.categorical, "categories": list(range(np.random.randint(2, 11)))}
        if np.random.random() < 0.5
        else {"_stype": stype.numerical, "categories": None}
        for index in range(width)
    }
    SCM("table", [], columns, "id", {}, {}, config.scm_params, config.dag_params).generate_df(150, TableType.Activity)


def main(tables: int, databases: int) -> None:
    torch.set_num_threads(1)
    config = Config()
    make_table(0, 7, config)
    started = time.perf_counter()
    for seed in range(tables):
        make_table(seed, 7 + seed % 11, config)
    between = time.perf_counter()
    made = [SyntheticDataset(seed, config).make_db() for seed in range(databases)]
    cells = sum(table.df.size for db in made for table in db.table_dict.values())
    print(json.dumps({"tables": between - started, "databases": time.perf_counter() - between, "cells": cells}))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
