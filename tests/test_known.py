import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import DAY, START, TODAY, adding, history, members, moments, until_today

from relpfn import Database, DataError, DataWarning, dfs
from relpfn.data.dates import to_ticks
from relpfn.data.known.ends import real_end

pytestmark = pytest.mark.filterwarnings("ignore::relpfn.DataWarning")
CLUB = members()
PEOPLE, VISITS, PAST = CLUB["socios"], CLUB["visitas"], history(CLUB)
AGE = (TODAY - VISITS["t"]) / DAY
CUTOFF = START + 400 * DAY


def noise(seed=0):
    return np.random.default_rng(seed)


def days(numbers):
    return pd.to_timedelta(np.asarray(numbers), "D").round("s")


def verdict(tables, name, column="x"):
    return Database(tables).known.columns(name)[column].verdict


def of_people(db, cutoff=CUTOFF):
    return dfs(db, PEOPLE[["socio_id"]].assign(cutoff=cutoff), "socios", time="cutoff")


def on_arrival(db):
    return dfs(db, db.tables["visitas"].df[["visita_id", "t"]], "visitas", time="t")


def overwritten(tables, rng):
    past, size = history(tables), len(tables["socios"])
    recent = tables["visitas"][tables["visitas"]["t"] > TODAY - 90 * DAY].groupby("socio_id").size()
    return [
        past["last"],
        past["last"].dt.strftime("%Y%m%d").astype(float),
        (past["last"] + days(rng.exponential(15, size))).clip(upper=TODAY),
        past["last"] + 365 * DAY,
        (past["last"] + 60 * DAY).where(past["last"] < TODAY - 90 * DAY),
        past["total"],
        past["mean"],
        past["n"] * rng.lognormal(0, 0.3, size),
        pd.qcut(past["total"], 3, labels=["a", "b", "c"]),
        (TODAY - past["last"]).dt.days,
        (past["last"] < TODAY - 100 * DAY) ^ (rng.random(size) < 0.05),
        tables["socios"]["socio_id"].map(recent).fillna(0),
    ]


def honest(tables, rng):
    people, past = tables["socios"], history(tables)
    size = len(people)
    return [
        people["kind"] + rng.normal(0, 0.5, size),
        rng.choice(["n", "s", "e", "w"], size),
        pd.Series(rng.normal(size=size)).mask(rng.random(size) < 0.3),
        people["t0"].dt.year,
        people["t0"] - days(rng.uniform(7000, 25000, size)),
        people["t0"] + 730 * DAY,
        past["first"],
        tables["visitas"].groupby("socio_id")["v"].first(),
        until_today((past["last"] + days(rng.exponential(40, size))).where(past["last"] < TODAY - 150 * DAY)),
    ]


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([1, 4, 15]), st.booleans())
def test_planted_overwritten_columns_go_and_honest_ones_stay(seed, loyalty, dated):
    rng, tables = noise(seed), members(seed, 1200, loyalty)
    planted = [(values, True) for values in overwritten(tables, rng)] + [(v, False) for v in honest(tables, rng)]
    chosen = {f"x{index}": planted[index] for index in rng.permutation(len(planted))[:14]}
    tables = adding(tables, "socios", **{name: values for name, (values, _) in chosen.items()})
    if not dated:
        tables["socios"] = tables["socios"].drop(columns="t0")
    db = Database(tables, {"socios": {"time_column": "t0" if dated else None}})
    assert set(db.left_out("socios")) == {name for name, (_, leaks) in chosen.items() if leaks}


def test_a_state_that_only_some_leavers_get_goes():
    has_left = PAST["last"] < TODAY - 100 * DAY
    assert verdict(adding(CLUB, "socios", x=has_left & (noise().random(len(PAST)) < 0.3)), "socios") == "unknown"


def test_a_running_total_goes_though_the_pace_is_steady():
    visits = VISITS.assign(sala_id=(60 * noise().random(len(VISITS)) ** 2).astype(int))
    rooms = pd.DataFrame({"sala_id": range(60), "x": np.bincount(visits["sala_id"]), "size": 1 / np.arange(1, 61)})
    assert set(Database(CLUB | {"visitas": visits, "salas": rooms}).left_out("salas")) == {"x"}


LATER = until_today(VISITS["t"] + days(noise().gamma(3, 4, len(VISITS))))
CHANCE = noise(1).random(len(VISITS))
BY_PERSON = VISITS.groupby("socio_id")


@pytest.mark.parametrize(
    "values, expected",
    [
        (LATER, "later"),
        (LATER.where(CHANCE < 0.2), "later"),
        (LATER.fillna(pd.Timestamp("1900-01-01")), "later"),
        (BY_PERSON["t"].shift(), "later"),
        ((VISITS["t"] + days(noise().gamma(3, 4, len(VISITS)))).where(CHANCE < 0.97), "later"),
        (VISITS["t"] + days(noise().integers(1, 15, len(VISITS))), "planned"),
        (VISITS["t"].dt.floor("D") + 30 * DAY, "planned"),
        (LATER.fillna(VISITS["t"]), "unknown"),
        (LATER.where(CHANCE < 0.3).fillna(VISITS["t"]), "unknown"),
        (pd.Series(CHANCE).where(LATER.notna()), "unknown"),
        (np.where(AGE < 5, "p", np.where(CHANCE < 0.2, "r", "d")), "unknown"),
        ((CHANCE < 0.2) & (AGE > 14), "unknown"),
        (noise().poisson(30 * (1 - np.exp(-AGE / 10))), "unknown"),
        (BY_PERSON["v"].transform("sum"), "unknown"),
        (BY_PERSON["t"].transform("max"), "unknown"),
        (VISITS["t"] + days(AGE * CHANCE), "unknown"),
        (BY_PERSON["t"].shift(-1).isna(), "unknown"),
        ((BY_PERSON["t"].shift(-1) - VISITS["t"]).dt.days, "unknown"),
        (BY_PERSON["v"].cumsum(), "fixed"),
        (BY_PERSON["t"].diff().dt.days, "fixed"),
        (VISITS["socio_id"].map(PEOPLE["kind"]), "fixed"),
        (VISITS["t"].dt.month, "fixed"),
        (VISITS["t"].dt.day_of_week >= 5, "fixed"),
        (VISITS["v"] * (2 - AGE / 600), "fixed"),
        (pd.Series(CHANCE).where(AGE < 200), "fixed"),
    ],
)
def test_columns_of_events(values, expected):
    assert verdict(adding(CLUB, "visitas", x=values), "visitas") == expected


def test_a_short_wait_shows_in_a_large_table():
    times = moments(np.linspace(0, 600, 200_000))
    events = pd.DataFrame({"t": times, "x": pd.Series(1.0, times.index).where(times < TODAY - DAY / 10), "y": 1.0})
    assert list(Database({"log": events}).left_out("log")) == ["x"]


def test_a_count_of_short_lived_children_goes_and_an_amount_that_they_will_repeat_stays():
    paid = VISITS.assign(t=LATER)[["visita_id", "t", "v"]].dropna()
    notes = pd.concat(
        [
            VISITS[["visita_id"]].assign(t=until_today(VISITS["t"] + days(noise(n).exponential(20 * n, len(VISITS)))))
            for n in (1, 2)
        ]
    ).dropna()
    count = VISITS["visita_id"].map(notes.groupby("visita_id").size()).fillna(0)
    db = Database(adding(CLUB, "visitas", x=count) | {"pagos": paid, "notas": notes})
    assert list(db.left_out("visitas")) == ["x"]


@pytest.mark.parametrize(
    "extra",
    [
        PEOPLE[["socio_id"]].assign(x=PAST["total"]),
        PEOPLE[["socio_id"]].assign(x=PAST["total"], t=PAST["last"]).dropna(),
        PEOPLE[["socio_id"]][PAST["last"] < TODAY - 100 * DAY].assign(x=1),
        VISITS[["visita_id"]][CHANCE < 0.2].assign(x=1),
        VISITS[["visita_id"]][AGE > 5].assign(x=1),
    ],
)
def test_a_table_of_unknown_time_is_left_out_and_named_unless_it_is_fixed(extra):
    with pytest.warns(DataWarning, match="table extra: it"):
        assert not of_people(Database(CLUB | {"extra": extra})).filter(like="extra").size
    overruled = Database(CLUB | {"extra": extra}, {"extra": {"fixed": list(extra)}})
    assert of_people(overruled).filter(like="extra").size


def test_dated_departures_and_undated_lines_are_read():
    left = until_today(PAST["last"] + days(noise().exponential(40, len(PAST)))).where(PAST["last"] < TODAY - 150 * DAY)
    departures = PEOPLE[["socio_id"]].assign(t=left).dropna()
    found = of_people(Database(CLUB | {"bajas": departures, "lineas": pd.concat([VISITS[["visita_id"]]] * 2)}))
    assert found["count(bajas)"].sum() == (left < CUTOFF).sum()
    assert found["count(visitas.lineas)"].sum() == 2 * (VISITS["t"] < CUTOFF).sum()


def test_an_undated_entity_is_a_child_from_its_first_event_on():
    tables = CLUB | {"socios": PEOPLE.drop(columns="t0").assign(club_id=1), "clubs": pd.DataFrame({"club_id": [1]})}
    assert (of_people(Database(tables))["count(club_id.socios)"] == (PAST["first"] < CUTOFF).sum()).all()


def test_a_link_to_the_last_visit_is_not_followed():
    tables = adding(CLUB, "socios", x=BY_PERSON["visita_id"].last())
    found = of_people(Database(tables, {"socios": {"foreign_keys": {"x": "visitas"}}}))
    assert list(found) == list(of_people(Database(CLUB)))


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t.dt.strftime("%Y%m%d").astype(int),
        lambda t: t.dt.strftime("%y%m%d").astype(int),
        lambda t: t.dt.strftime("%Y%m").astype(int),
        lambda t: t.dt.strftime("%Y%m%d%H%M%S"),
        lambda t: t.dt.as_unit("ms").astype("int64"),
        lambda t: (t - pd.Timestamp("1899-12-30")) / DAY,
        lambda t: t.dt.strftime("%d%b%Y"),
        lambda t: t.dt.to_period("Q").astype(str),
    ],
)
@pytest.mark.parametrize("people", [PEOPLE, PEOPLE.drop(columns="t0")])
def test_a_date_in_disguise_dates_its_rows(spell, people):
    db = Database({"socios": people, "visitas": VISITS.assign(t=spell(VISITS["t"]))})
    assert of_people(db, pd.Timestamp("2024-01-01"))["count(visitas)"].sum() == (VISITS["t"] < "2024-01-01").sum()


@pytest.mark.parametrize("low, high", [(30_000, 70_000), (1e8, 4e9), (100_000, 300_000), (2e7, 2.1e7)])
def test_amounts_stay_numbers(low, high):
    tables = adding(CLUB, "socios", x=noise().integers(low, high, len(PEOPLE)))
    assert Database(tables).tables["socios"].df["x"].dtype == np.int64


def test_the_time_column_is_the_date_that_the_others_follow():
    refunds = VISITS[["visita_id"]].assign(a=VISITS["t"], b=LATER).dropna().iloc[::5]
    people = PEOPLE.assign(a=PAST["last"], b=PEOPLE["t0"] - days(noise().uniform(7000, 25000, len(PEOPLE))))
    visits = VISITS.assign(a=VISITS["socio_id"].map(PEOPLE["t0"]), b=VISITS["t"] + 3 * DAY, c=LATER + DAY)
    claims = VISITS[["socio_id"]].assign(a=VISITS["t"] - days(noise().exponential(20, len(VISITS))), b=VISITS["t"])
    bills = VISITS[["visita_id"]].assign(a=VISITS["t"], b=VISITS["t"] + 14 * DAY)
    db = Database({"socios": people, "visitas": visits, "refunds": refunds, "claims": claims, "bills": bills})
    assert [table.time_column for table in db.tables.values()] == ["t0", "t", "b", "b", "a"]


@pytest.mark.parametrize(
    "visits",
    [
        VISITS.assign(u=VISITS["t"] + days(noise().normal(0, 30, len(VISITS)))),
        VISITS.drop(columns="t").assign(year=2023),
        VISITS.assign(t=VISITS["t"].where(CHANCE < 0.5)),
    ],
)
def test_with_no_safe_time_column_it_asks(visits):
    with pytest.raises(DataError, match="When did each row of 'visitas'"):
        Database(CLUB | {"visitas": visits})


def test_a_date_without_a_clock_is_hidden_until_its_day_is_over():
    db = Database(adding(CLUB, "visitas", t=VISITS["t"].dt.floor("D"), x=LATER.dt.floor("D")))
    noon, midnight = of_people(db, CUTOFF + DAY / 2), of_people(db, CUTOFF)
    assert noon["count(visitas)"].sum() == midnight["count(visitas)"].sum() == (VISITS["t"] < CUTOFF).sum()
    assert noon["count(visitas.x)"].sum() == (LATER < CUTOFF).sum()
    assert (noon["days_since_last(visitas)"].min(), midnight["days_since_last(visitas)"].min()) == (1.5, 1)


@pytest.mark.parametrize("period", ["W", "M", "Q"])
def test_a_period_that_bears_its_first_day_is_hidden_until_it_is_over(period):
    periods = VISITS["t"].dt.to_period(period)
    db = Database(CLUB | {"usage": VISITS[["socio_id"]].assign(period=periods.dt.start_time)})
    for copy in (db, Database(db.tables), db.with_rows({name: table.df for name, table in db.tables.items()})):
        assert of_people(copy, CUTOFF + DAY)["count(usage)"].sum() == (periods.dt.end_time < CUTOFF + DAY).sum()


@pytest.mark.parametrize("grain", ["s", "D"])
def test_a_row_sees_itself_its_parent_and_its_lines_as_it_arrives(grain):
    times = VISITS["t"].dt.floor(grain)
    lines = VISITS[["visita_id"]].assign(p=VISITS["v"])
    tables = adding(CLUB, "visitas", t=times, due=times + days(VISITS.index % 9), done=LATER) | {"lineas": lines}
    found = on_arrival(Database(tables))
    earlier = times.groupby(VISITS["socio_id"]).rank(method="min") - 1
    assert found["v"].equals(VISITS["v"]) and found["sum(lineas.p)"].equals(VISITS["v"])
    assert found["socio_id.kind"].notna().mean() > 0.99
    assert (found["count(socio_id.visitas)"] == earlier).all()
    assert (found["days_until(due)"] == VISITS.index % 9).all() and found["days(t→due)"].equals(
        found["days_until(due)"]
    )
    assert found["days_since(done)"].isna().all() and found["weekday(done)"].isna().all()
    for cycle, expected in (
        ("hour", times.dt.hour),
        ("weekday", times.dt.day_of_week),
        ("day_of_year", times.dt.day_of_year),
    ):
        assert (np.floor(found[f"{cycle}(t)"] + 1e-9) == expected).all()
    assert found["weekday(cutoff)"].equals(found["weekday(t)"])


@given(st.integers(0, 10**6), st.sampled_from(["s", "D"]), st.sampled_from(["none", "typo", "batch", "planned"]))
def test_stray_dates_do_not_move_the_end(seed, grain, kind):
    rng = noise(seed)
    real = moments(rng.uniform(0, 600, 4000)).dt.floor(grain)
    strays = {"none": [], "typo": [965], "batch": 960 + rng.random(40), "planned": rng.uniform(606, 800, 30)}[kind]
    end = real_end(np.sort(to_ticks(pd.concat([real, moments(strays)]))))
    assert 0 <= to_ticks(real).max() + 1 - end <= (2 * 86_400e6 if kind == "planned" else 0)


def test_the_rows_after_a_holiday_are_no_strays():
    ticks = np.sort(to_ticks(moments(np.append(noise().uniform(0, 580, 4000), noise().uniform(594, 600, 40)))))
    assert real_end(ticks) == ticks[-1] + 1


def test_the_schema_records_the_audit_and_a_few_rows_are_then_read_alike(tmp_path):
    tables = adding(CLUB, "socios", x=PAST["total"]) | {"extra": PEOPLE[["socio_id"]].assign(y=1)}
    tables = adding(
        tables, "visitas", t=VISITS["t"].dt.strftime("%d/%m/%Y %H:%M"), due=VISITS["t"].dt.ceil("D") + 9 * DAY
    )
    db = Database(tables | {"lineas": VISITS[["visita_id"]].iloc[100:]})
    audit = db.audit().set_index(["table", "column"])
    assert audit["known"]["socios", "x"] == audit["known"]["extra", "(rows)"] == "unknown: left out"
    assert "the sum of visitas.v explains" in audit["evidence"]["socios", "x"]
    db.save_schema(tmp_path / "schema.yaml")
    few = {name: df.head(3) for name, df in tables.items()} | {"socios": tables["socios"]}
    again = Database(few | {"lineas": VISITS[["visita_id"]].head(1)}, tmp_path / "schema.yaml")
    assert again.audit()["known"].equals(db.audit()["known"])
    assert again.tables["visitas"].df["t"].tolist() == VISITS["t"].head(3).dt.floor("min").tolist()


def test_fixed_and_planned_overrule_the_audit_and_a_trusted_database_has_none():
    tables = adding(adding(CLUB, "socios", x=PAST["total"]), "visitas", y=LATER)
    with pytest.warns(DataWarning, match=r"(?s)socios.x: it is overwritten.*'fixed': \['x'\]"):
        assert "x" not in of_people(Database(tables))
    db = Database(tables, {"socios": {"fixed": ["x"]}, "visitas": {"planned": ["y"]}})
    assert "x" in of_people(db) and "days_until(y)" in on_arrival(db)
    assert "x" in of_people(Database(tables, trusted=True))


def test_a_batch_keeps_every_decision():
    tables = adding(CLUB, "socios", x=PAST["total"]) | {"lineas": VISITS[["visita_id"]]}
    db, visits = Database(tables), VISITS[VISITS["socio_id"] < 2]
    batch = db.with_rows({"socios": PEOPLE.head(2), "visitas": visits, "lineas": visits[["visita_id"]].head(1)})
    assert batch.end_of("visitas") == db.end_of("visitas") and batch.left_out("socios") == db.left_out("socios")
    assert batch.times["lineas"].tolist() == to_ticks(visits["t"].head(1)).tolist()


@pytest.mark.parametrize(
    "text, message",
    [
        ("tables:\n  socios:\n    ignore: [kind]\n    ignore: []", "schema.yaml.*'ignore' is given twice.*line 4"),
        ("tables:\n  visitas:\n    dates: {t: soon}", "'soon' is none of day first"),
        ("tables:\n  visitas:\n    fixed: [w]", "'visitas' has no column 'w'"),
        ("format: 3\ntables: {}", "upgrade relpfn"),
    ],
)
def test_a_faulty_schema_file_is_named(tmp_path, text, message):
    (tmp_path / "schema.yaml").write_text(text)
    with pytest.raises(DataError, match=message):
        Database(CLUB, tmp_path / "schema.yaml")


def test_a_link_that_mostly_dangles_is_reported():
    with pytest.warns(DataWarning, match="keys in visitas.socio_id match no row of 'socios'"):
        Database(CLUB | {"socios": PEOPLE.head(500)})
