"""`relpfn inspect` and `relpfn predict`."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import relpfn
from relpfn.command.output import are_predictions, choose_output
from relpfn.data.database import Database
from relpfn.data.dates import from_ticks
from relpfn.data.table import DataError
from relpfn.features.answers import require_time
from relpfn.features.columns_as_of import find_column
from relpfn.features.expressions import Column, Expression
from relpfn.features.labels import make_labels, make_rows, past_cutoffs
from relpfn.features.questions import Measure, as_condition, as_question, measures

DISTIL_FROM = 200_000  # rows, from which a distilled model has repaid its making
BACKTEST_ROWS = 10_000  # of a period
EXPLAINED_AT_ONCE = 50_000


def inspect(options: Namespace) -> None:
    if options.save_schema and Path(options.save_schema).exists():
        raise DataError(f"{options.save_schema} exists. Name a new file.")
    db = _read(options)
    _report("Tables", db.describe())
    _report("What was known when", db.audit(), index=False)
    if options.save_schema:
        db.save_schema(options.save_schema)
        _progress(f"Wrote {options.save_schema}")


def predict(options: Namespace) -> None:
    try:
        question, among = as_question(options.question), as_condition(options.among, "--among")
    except TypeError as error:
        raise DataError(str(error)) from None
    is_ranking = isinstance(question, Measure) and question.statistic == "top"
    if options.new_only and not is_ranking:
        raise DataError('--new-only is for a question such as top(order_lines.product_id, "30 days").')
    output = choose_output(options.output, options.table, options.overwrite, options.append)
    output.check()
    db = _read(options)
    _report("What was known when", db.audit(), index=False)
    rows = make_rows(db, options.entity, options.cutoff, among)
    if rows.empty:
        raise DataError(f"No row of {options.entity!r} is there to predict for. Check --among and --cutoff.")
    print(f"Question: {question}" + ("" if among is None else f"\nAmong: {among}"))
    print(f"For {len(rows):,} rows of {options.entity}, as of {rows['cutoff'].iloc[0]}\n")
    if is_ranking:
        predictions = _recommend(db, measures(question)[0], rows, options)
    else:
        predictions = _answer(db, question, among, rows, options)
    output.write(predictions.assign(question=str(question)))
    print(f"Wrote {len(predictions):,} rows to {output}")


def _answer(
    db: Database, question: Expression, among: Expression | None, rows: pd.DataFrame, options: Namespace
) -> pd.DataFrame:
    _progress("Labelling the past")
    known_until = from_ticks(np.array([_known_until(db, question, rows)]), db.zoned)[0]
    labels = make_labels(db, options.entity, question, among=among, data_end=known_until)
    is_class = question.is_condition or (isinstance(question, Measure) and question.statistic == "mode")
    if is_class and not question.is_condition:
        labels["label"] = labels["label"].astype(str)
    kind: Any = relpfn.RelationalClassifier if is_class else relpfn.RelationalRegressor
    model = kind(db, options.entity, time="cutoff")
    _backtest(model, labels, options)
    _progress(f"Fitting a {kind.__name__} on {len(labels):,} labels")
    model.fit(labels)
    if len(rows) >= DISTIL_FROM:
        _progress("Distilling it, since there are many rows")
        model = model.distil(rows)
    _progress("Predicting")
    if question.is_condition:
        predictions = rows.assign(probability=model.predict_proba(rows)[:, 1])
    elif is_class:
        chances = model.predict_proba(rows)
        predictions = rows.assign(prediction=model.classes_[chances.argmax(1)], probability=chances.max(1))
    else:
        low, median, high = model.predict_quantiles(rows, [0.1, 0.5, 0.9]).T
        predictions = rows.assign(prediction=model.predict(rows), q10=low, q50=median, q90=high)
    return _with_reasons(predictions, model, rows, options.reasons)


def _recommend(db: Database, question: Measure, rows: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    events, subject, k = question.events, question.subject(), options.k or 10
    if events.where is not None or not isinstance(subject, Column) or events.table not in db.tables:
        raise DataError(f"top takes a table's key to the items, and no where=. The tables are {', '.join(db.tables)}.")
    place = find_column(db, events.table, subject.name)
    items = db.tables[place.table].foreign_keys.get(place.column)
    if items is None:
        raise DataError(f"{place.table}.{place.column} is no link to a table of items. For a class, ask for its mode.")
    via = (events.via, ".".join([*place.path, place.column]))
    ranker = relpfn.RelationalRanker(
        db, options.entity, items, events.table, str(events.duration), options.new_only, via=via
    )
    if options.backtest:
        past = past_cutoffs(db, [events.table], events.duration, _known_until(db, question, rows))
        tested = from_ticks(past[-options.backtest :], db.zoned)
        _backtest(ranker, make_rows(db, options.entity, tested, options.among), options)
    _progress("Fitting a RelationalRanker")
    ranker.fit(until=rows["cutoff"].iloc[0])
    _progress("Recommending")
    return _with_reasons(ranker.recommend(rows, k), ranker, rows, options.reasons, k=k)


def _known_until(db: Database, question: Expression, rows: pd.DataFrame) -> int:
    """Nothing after the cutoff may be learnt from, even if the database goes on."""
    tables = [measure.events.table for measure in measures(question)]
    for table in tables:
        require_time(db, table)
    return min(int(db.ticks(rows["cutoff"].head(1), "--cutoff")[0]), *map(db.end_of, tables))


def _with_reasons(
    predictions: pd.DataFrame, model: Any, rows: pd.DataFrame, count: int, **settings: Any
) -> pd.DataFrame:
    if not count:
        return predictions
    _progress("Explaining")
    blocks = (rows.iloc[start : start + EXPLAINED_AT_ONCE] for start in range(0, len(rows), EXPLAINED_AT_ONCE))
    reasons = pd.concat([model.explain(block, **settings).reasons(count) for block in blocks])
    return predictions.join(reasons.set_axis(predictions.index))


def _backtest(model: Any, rows: pd.DataFrame, options: Namespace) -> None:
    """Too short a past for a backtest is no reason to withhold the predictions."""
    if not options.backtest:
        return
    _progress("Backtesting")
    try:
        scores = relpfn.backtest(model, rows, periods=options.backtest, k=options.k, sample=BACKTEST_ROWS).scores
    except DataError as error:
        print(f"No backtest: {error}\n")
    else:
        _report("Backtest", scores.map(lambda score: f"{score:,.0f}" if abs(score) >= 1000 else f"{score:.3g}").T)


def _read(options: Namespace) -> Database:
    """The source, without predictions that an earlier run has written into it."""
    _progress("Reading")
    with warnings.catch_warnings(record=True) as said:
        db = Database.read(options.source, options.schema, options.tables, options.encoding)
    earlier = [name for name, table in db.sample.tables.items() if are_predictions(table.df.columns)]
    if earlier and not options.tables:
        _progress(f"Leaving out earlier predictions: {', '.join(earlier)}")
        others = [name for name in db.tables if name not in earlier]
        return Database.read(options.source, options.schema, others, options.encoding)
    for warning in said:
        warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    return db


def _report(title: str, table: pd.DataFrame, index: bool = True) -> None:
    print(f"{title}\n{table.to_string(index=index)}\n", flush=True)


def _progress(step: str) -> None:
    print(f"relpfn: {step}", file=sys.stderr, flush=True)
