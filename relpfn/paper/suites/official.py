"""The paper's own tasks: 23 tables from OpenML, and 19 tasks from RelBench and 4DBInfer. The libraries cache them."""

from functools import partial

from sklearn.datasets import fetch_openml

from relpfn.data.database import Database
from relpfn.data.table import Table
from relpfn.paper.suites.tasks import RelationalTask, SingleTask, SuiteTask

OPENML = {
    **{"bioresponse": 45019, "diabetes130us": 45022, "higgs": 44129, "magic-telescope": 44125, "miniboone": 44128},
    **{"albert": 45035, "bank-marketing": 44126, "california": 45028, "compas-two-years": 45039, "covertype": 44121},
    **{"covertype-cat": 44159, "credit": 44089, "default-of-credit-card-clients": 45020},
    **{"default-of-credit-card-clients-cat": 45036, "electricity": 44120, "electricity-cat": 44156},
    **{"eye-movements": 44130, "eye-movements-cat": 44157, "heloc": 45026, "house-16h": 44123, "jannis": 45021},
    **{"pol": 44122, "road-safety": 45038},
}
RELATIONAL = (
    *("amazon/churn", "avs/repeater", "diginetica/ctr", "outbrain-small/ctr", "rel-amazon/item-churn"),
    *("rel-amazon/user-churn", "rel-avito/user-clicks", "rel-avito/user-visits", "rel-event/user-ignore"),
    *("rel-event/user-repeat", "rel-f1/driver-dnf", "rel-f1/driver-top3", "rel-hm/user-churn", "rel-stack/user-badge"),
    *("rel-stack/user-engagement", "rel-trial/study-outcome", "retailrocket/cvr", "stackexchange/churn"),
    "stackexchange/upvote",
)


def official_suite() -> list[SuiteTask]:
    entries = [SuiteTask("single_table", name, partial(load_openml, data_id)) for name, data_id in OPENML.items()]
    for name in RELATIONAL:
        dataset, task = name.split("/")
        source = dataset if dataset.startswith("rel-") else f"stanford-star/dbinfer/dbinfer-{dataset}"
        entries.append(SuiteTask("relational", name, partial(load_relbench, source, task)))
    return entries


def load_openml(data_id: int) -> SingleTask:
    return SingleTask(*fetch_openml(data_id=data_id, as_frame=True, return_X_y=True, n_retries=1))


def load_relbench(source: str, name: str) -> RelationalTask:
    """`source` is a name on the hub or a local folder. The database comes frozen, and without label columns."""
    from relbench import load_dataset

    task = load_dataset(source).load_task(name)
    tables = {
        table_name: Table(table.df, table.pkey_col, table.fkey_col_to_pkey_table, table.time_col)
        for table_name, table in task.get_db().table_dict.items()
    }
    train, test = (task.get_table(part, mask_input_cols=False).df for part in ("train", "test"))
    return RelationalTask(
        Database(tables), train, test, task.entity_table, task.entity_col, task.time_col, task.target_col
    )
