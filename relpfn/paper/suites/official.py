"""The paper's own tasks: 23 tables from OpenML, and 19 tasks from RelBench and 4DBInfer. The libraries cache them."""

from datetime import UTC, datetime
from functools import partial

from sklearn.datasets import fetch_openml

from relpfn.data.database import Database
from relpfn.paper.suites.protocol import RelationalTask, SingleTask, SuiteTask

OPENML = {
    **{"bioresponse": 45019, "diabetes130us": 45022, "higgs": 44129, "magic-telescope": 44125, "miniboone": 44128},
    **{"albert": 45035, "bank-marketing": 44126, "california": 45028, "compas-two-years": 45039, "covertype": 44121},
    **{"covertype-cat": 44159, "credit": 44089, "default-of-credit-card-clients": 45020},
    **{"default-of-credit-card-clients-cat": 45036, "electricity": 44120, "electricity-cat": 44156},
    **{"eye-movements": 44130, "eye-movements-cat": 44157, "heloc": 45026, "house-16h": 44123, "jannis": 45021},
    **{"pol": 44122, "road-safety": 45038},
}
RELBENCH = (
    *("rel-amazon/item-churn", "rel-amazon/user-churn", "rel-avito/user-clicks", "rel-avito/user-visits"),
    *("rel-event/user-ignore", "rel-event/user-repeat", "rel-f1/driver-dnf", "rel-f1/driver-top3", "rel-hm/user-churn"),
    *("rel-stack/user-badge", "rel-stack/user-engagement", "rel-trial/study-outcome"),
)
DBINFER = (
    *("amazon/churn", "avs/repeater", "diginetica/ctr", "outbrain-small/ctr", "retailrocket/cvr"),
    *("stackexchange/churn", "stackexchange/upvote"),
)
#: The data has been rebuilt once, so each repository is read at its last revision before this moment.
PINNED_AT = datetime(2027, 1, 1, tzinfo=UTC)


def official_suite() -> list[SuiteTask]:
    tasks = [SuiteTask("single_table", name, partial(load_openml, data_id)) for name, data_id in OPENML.items()]
    for name in sorted(RELBENCH + DBINFER):
        database, task = name.split("/")
        if name in RELBENCH:
            load = partial(load_from_hub, "stanford-star/relbench-v1", database, task, frozen=True)
        else:  # a freeze would remove their later test entities, so RDB-PFN takes each row's own cutoff
            load = partial(load_from_hub, "stanford-star/dbinfer", f"dbinfer-{database}", task, frozen=False)
        tasks.append(SuiteTask("relational", name, load, PINNED_AT.isoformat()))
    return tasks


def load_openml(data_id: int) -> SingleTask:
    return SingleTask(*fetch_openml(data_id=data_id, as_frame=True, return_X_y=True, n_retries=1))


def load_from_hub(repository: str, folder: str, task: str, frozen: bool) -> RelationalTask:
    from huggingface_hub import list_repo_commits

    earlier = [one for one in list_repo_commits(repository, repo_type="dataset") if one.created_at < PINNED_AT]
    if not earlier:
        raise FileNotFoundError(f"{repository} no longer has a revision from before {PINNED_AT:%Y-%m-%d}.")
    revision = max(earlier, key=lambda commit: commit.created_at).commit_id
    return load_relbench(f"{repository}/{folder}", task, frozen, revision)


def load_relbench(source: str, name: str, frozen: bool = True, revision: str | None = None) -> RelationalTask:
    """`source` is on the hub, or a local folder. Its Parquet files are read by relpfn, so large ones stay on disk."""
    from relbench import load_dataset

    dataset = load_dataset(source, revision=revision)
    task, tables = dataset.load_task(name), dataset.manifest.tables
    schema = {}
    for table, spec in tables.items():
        answers = [column for owner, column in task.remove_columns if owner == table]
        links = {key: parent for key, parent in spec.fkeys.items() if key not in answers}
        schema[table] = {
            "primary_key": spec.pkey,
            "time_column": spec.time_col,
            "foreign_keys": links,
            "ignore": answers,
        }
    train, test = (task.get_table(part, mask_input_cols=False).df for part in ("train", "test"))

    # RelBench declares one key for a task. A further column is a key if the database has one of that name.
    parents = {spec.pkey: table for table, spec in tables.items()}
    parents |= {key: parent for spec in tables.values() for key, parent in spec.fkeys.items()}
    declared = (task.entity_col, task.time_col, task.target_col)
    # Those of its own, frozen tasks have none that describe a row: some keep a row number there.
    further = [] if frozen else [column for column in train if column not in declared]
    return RelationalTask(
        Database.read(dataset.db_dir, schema, list(tables), trusted=True),
        train,
        test,
        task.entity_table,
        *declared,
        frozen_at=str(dataset.test_timestamp) if frozen else None,
        links={column: parents[column] for column in further if column in parents},
        columns=[column for column in further if column not in parents],
    )
