"""Dates written as text. What the text leaves open (day or month first, the century) is its format."""

import re
from collections.abc import Iterable
from datetime import date
from itertools import islice
from zoneinfo import ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa

from relpfn.data.columns import MOMENT_WORDS, words
from relpfn.data.table import DataError

BLANKS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-", "--", "?"]
NO_DATE = re.compile(r"0+(?:[-/.]0+){2}(?:[ t][0:.]+)?|0|never|-?infinity")
BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob", "geburtsdatum", "naissance", "nacimiento"}
VERSION_WORDS = {"version", "ver", "build", "firmware", "sdk", "os", "revision"}
TEXT_FORMAT = re.compile(r"(year|day|month) first(?:, years to (\d{4}))?")

# How each month begins in English, German, Dutch, French, Spanish, Portuguese and Italian
MONTHS = (
    *("jan|jän|ene|gen", "feb|fév|fev", "mar|mär|maa|mrt|mrz", "apr|avr|abr", "may|mai|mei|mag", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aoû|aou|ago", "sep|set", "oct|okt|out|ott", "nov", "dec|dez|déc|dic"),
)
MONTH = rf"(?:{'|'.join(MONTHS)})[a-zéû]*\.?"
CLOCK = r"(?:[ t,:]+\d{1,2}:\d\d.*)?"
WEEKDAY = r"(?:[a-z]+\.?,? )?"
YEAR_FIRST = rf"\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?{CLOCK}|\d{{8}}t\d{{6}}.*"
YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d){CLOCK}"
DAY_NUMBER, YEAR = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)"
DAY_THEN_NAME = rf"{WEEKDAY}{DAY_NUMBER}(?: de |[- ./]*)({MONTH})(?: de |[- ,/]*){YEAR}({CLOCK})"
NAME_THEN_DAY = rf"{WEEKDAY}({MONTH})[- ]+{DAY_NUMBER}[-, ]+{YEAR}({CLOCK})"
CLOCK_THEN_YEAR = rf"^([a-z]+ {MONTH} +\d\d?) (\d\d:\d\d.*) (\d{{4}})$"  # as Unix prints it
QUARTER = r"(?:19|20)\d\d[- ]?q[1-4]|q[1-4][- /]?(?:19|20)\d\d"
WHOLE_MONTH = rf"(?:19|20)\d\d[-/m](?:0[1-9]|1[0-2])|(?:0[1-9]|1[0-2])[-/](?:19|20)\d\d|{MONTH}[- ]?(?:19|20)\d\d"
WEEK = r"(?:19|20)\d\d-?w[0-5]\d"
ANY_DATE = re.compile(
    "|".join([YEAR_FIRST, YEAR_LAST, DAY_THEN_NAME, NAME_THEN_DAY, CLOCK_THEN_YEAR, QUARTER, WHOLE_MONTH, WEEK])
)
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ t]\d\d:\d\d[:.\d]*(z|[-+]\d\d:?\d\d)?)?")
LOCAL_AND_ZONE = r"^(.*?(?:\d:\d\d(?::\d\d)?|t\d{6})(?:[.,]\d+)?(?: ?[ap]m\b)?) ?(.*)$"
OFFSET = re.compile(r"(?:z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: ?[(\[].*[)\]]| [a-z]+)?")
# Hours ahead of UTC. CST, IST and BST each stand for several zones, so they are refused.
ZONE_HOURS = {
    **{"wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "sgt": 8},
    **{"hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    **{"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}


def text_format(values: pd.Series, where: str) -> str | None:
    """How the column spells its dates, such as "day first", or None if it holds something else."""
    sample = _sample(values)
    if 2 * sum(ANY_DATE.fullmatch(text) is not None for text in sample) < max(1, len(sample)):
        return None
    if all(ISO.fullmatch(text) for text in sample):
        return "year first"
    text, name = _distinct(values)[1].str.lower().dropna(), set(words(values.name))
    if _are_versions(text, name):
        return None
    numbered = text[text.str.fullmatch(YEAR_LAST)]
    order = _order(numbered, where) if len(numbered) else "year"
    years = _split(text, order)["year"]
    short = years[years.str.len() == 2].astype(int).unique()
    return f"{order} first, years to {_last_year(short, name)}" if len(short) else f"{order} first"


def parse_text(values: pd.Series, spelling: str, where: str) -> pd.Series:
    """Timestamps, in UTC if the text has zones. A month, a quarter or a week stands for its last moment."""
    clean = _parse_clean_iso(values)
    if clean is not None:
        return clean
    stated = TEXT_FORMAT.fullmatch(spelling)
    order, last_year = stated.groups() if stated else ("year", None)
    codes, written = _distinct(values)
    written = written.dropna()
    text = written.str.lower()
    if order == "year" and (numbered := text.str.fullmatch(YEAR_LAST)).any():
        order = _order(text[numbered], where)
    iso = _as_iso(text, order, int(last_year or 2068))
    local, zones = iso.str.replace(LOCAL_AND_ZONE, r"\1", regex=True), _zones(iso, written)
    dates = _parse_local(local)
    dates = dates.fillna(_period_ends(text[dates.isna()]))
    if dates.isna().any():
        raise DataError(f"{where} holds dates, but {written[dates.isna()].iloc[0]!r} is not one.")
    if (zones != "").any():
        if (zones == "").any():
            example = written[zones == ""].iloc[0]
            raise DataError(f"{where} has times with a zone and times without one, such as {example!r}.")
        dates = pd.concat([_in_utc(group, str(zone), where) for zone, group in dates.groupby(zones)])
    return pd.Series(dates.reindex(codes).array, index=values.index, name=values.name)


def _sample(values: pd.Series) -> list[str]:
    def filled(cells: Iterable[object]) -> list[str]:
        texts = (str(cell).strip().lower() for cell in cells)
        return list(islice((text for text in texts if text not in BLANKS and not NO_DATE.fullmatch(text)), 40))

    return filled(values.array[:40]) or filled(values.dropna().unique())


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's position among the distinct texts, and those texts. One that stands for no date is missing."""
    codes, distinct = pd.factorize(values)
    text = pd.Series(distinct if distinct.dtype == "str" else distinct.astype(object)).astype("str").str.strip()
    lower = text.str.lower()
    return codes, text.mask(lower.isin(BLANKS) | lower.str.fullmatch(NO_DATE.pattern))


def _parse_clean_iso(values: pd.Series) -> pd.Series | None:
    first = ISO.fullmatch(next(iter(_sample(values)), ""))
    if first is None:
        return None
    try:
        text = pa.array(values.mask(values.isin(["", "0000-00-00", "0000-00-00 00:00:00"])), from_pandas=True)
        stamps = text.cast(pa.timestamp("us", "UTC" if first[1] else None))
    except pa.ArrowException:
        return None
    return stamps.to_pandas().set_axis(values.index).rename(values.name)


def _are_versions(text: pd.Series, name: set[str]) -> bool:
    """2024.1.3 and 10.15.07 are dates only where nothing speaks against it."""
    if name & MOMENT_WORDS or not text.str.fullmatch(r"\d+(?:\.\w+)+").all():
        return False
    if name & VERSION_WORDS or not text.str.fullmatch(r"\d+\.\d+\.\d+").all():
        return True
    first, month, last = text.str.split(".", expand=True).astype(int).to_numpy().T
    day = np.where(first > 999, last, first)
    unpadded = text.str.fullmatch(r"\d{4}\.\d\.\d").all()
    month_first = text.str.fullmatch(r"\d\d?\.\d\d?\.\d{4}").all() and 1 <= first.min() <= first.max() <= 12
    return bool(unpadded or not (((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all() or month_first))


def _order(numbered: pd.Series, where: str) -> str:
    first, second = (numbered.str.replace(r"^(\d+)\D(\d+).*", part, regex=True).astype(int) for part in (r"\1", r"\2"))
    if (first > 12).any():
        return "day"
    if (second > 12).any():
        return "month"
    if numbered.str.match(r"\d+\.").all():
        return "day"
    if (first != second).any():
        raise DataError(
            f"{where} is ambiguous: {numbered[first != second].iloc[0]!r} could have the day or the month first. "
            "Write its dates year first, as in 2024-01-31, or state 'day first' or 'month first' under `dates` "
            "in the schema."
        )
    return "year"  # either order gives the same dates, so it stays open


def _last_year(short: np.ndarray, name: set[str]) -> int:
    """The last of the hundred years in which two-digit years fall. The years present make one unbroken run."""
    now = date.today().year
    if name & BIRTH_WORDS:
        return now
    years = np.sort(short)
    gaps = np.diff(years, append=years[0] + 100)
    last = 2000 + int(years[gaps.argmax()])
    first = last - (100 - int(gaps.max()))
    if first > now + 10 or last > 2068:
        last -= 100
    return last + int(gaps.max()) // 2


def _split(text: pd.Series, order: str) -> pd.DataFrame:
    """The year, month, day and clock of the dates that do not begin with their year."""
    text = text.str.replace(CLOCK_THEN_YEAR, r"\1 \3 \2", regex=True)
    numbered = text[text.str.fullmatch(YEAR_LAST)]
    layouts = [
        (numbered, r"(\d+)\D(\d+)\D(\d+)(.*)", order == "month"),
        (text[text.str.fullmatch(DAY_THEN_NAME)], DAY_THEN_NAME, False),
        (text[text.str.fullmatch(NAME_THEN_DAY) & ~text.str.fullmatch(DAY_THEN_NAME)], NAME_THEN_DAY, True),
    ]
    parts = []
    for matching, pattern, month_first in layouts:
        fields = ["month", "day", "year", "clock"] if month_first else ["day", "month", "year", "clock"]
        groups = {
            field: matching.str.replace(f"^{pattern}$", rf"\{n}", regex=True) for n, field in enumerate(fields, 1)
        }
        parts.append(pd.DataFrame(groups))
    return pd.concat(parts)


def _as_iso(text: pd.Series, order: str, last_year: int) -> pd.Series:
    iso = text.str.replace(r"^(\d{4})[/.年](\d+)[/.月](\d+)日?", r"\1-\2-\3", regex=True)
    parts = _split(text, order)
    if len(parts):
        year = parts["year"].astype(int)
        year = year.where(parts["year"].str.len() == 4, last_year - (last_year - year) % 100).astype("str")
        clock = parts["clock"].str.replace(r"^[ t,:]+", " ", regex=True)
        iso[parts.index] = year.str.zfill(4) + "-" + _month_numbers(parts["month"]) + "-" + parts["day"] + clock
    return iso


def _month_numbers(months: pd.Series) -> pd.Series:
    def number(name: str) -> str:
        return next((str(month) for month, start in enumerate(MONTHS, 1) if re.match(start, name)), name)

    return months.map({name: number(name) for name in months.unique()}).astype("str")


def _zones(iso: pd.Series, written: pd.Series) -> pd.Series:
    """What follows each clock. The name of a place keeps its letter case."""
    zones = iso.str.replace(LOCAL_AND_ZONE, r"\2", regex=True).where(iso.str.match(LOCAL_AND_ZONE), "")
    places = zones.str.fullmatch(r"\[?[a-z]+(?:/[a-z_-]+)+\]?")
    return zones.mask(places, written[places].str.replace(r".*[ \[]|\]", "", regex=True))


def _parse_local(local: pd.Series) -> pd.Series:
    days = local.str.upper().where(local.str.match(r"\d{4}-\d+-\d|\d{8}t")).str.replace(r"(:\d\d),", r"\1.", regex=True)
    dates = pd.to_datetime(days, format="ISO8601", errors="coerce").dt.as_unit("us")
    for layout in ("%Y-%m-%d %I:%M:%S%p", "%Y-%m-%d %I:%M:%S.%f%p", "%Y-%m-%d %I:%M%p"):
        rest = days[dates.isna()].dropna().str.replace(r" ([AP]M)$", r"\1", regex=True)
        dates = dates.fillna(pd.to_datetime(rest, format=layout, errors="coerce").dt.as_unit("us"))
    return dates


def _period_ends(text: pd.Series) -> pd.Series:
    def end(period: str) -> pd.Timestamp:
        year, rest = re.findall(r"(?:19|20)\d\d$|^\d{4}", period)[0], re.sub(r"^\d{4}|\d{4}$", "", period, count=1)
        rest = rest.strip("-/ ")
        if re.fullmatch(WEEK, period):
            return pd.Period(date.fromisocalendar(int(year), int(rest[1:]), 7), "D").end_time
        if re.fullmatch(QUARTER, period):
            return pd.Period(f"{year}{rest.upper()}", "Q").end_time
        month = _month_numbers(pd.Series([re.sub(r"^m(?=\d)", "", rest)])).item()
        return pd.Period(year=int(year), month=int(month), freq="M").end_time

    periods = text[text.str.fullmatch(f"(?:{QUARTER}|{WHOLE_MONTH}|{WEEK})")]
    return pd.Series([end(period) for period in periods], periods.index, "datetime64[us]")


def _in_utc(local: pd.Series, zone: str, where: str) -> pd.Series:
    if "/" in zone and not OFFSET.fullmatch(zone):
        try:  # a clock that was shown twice is taken as the later moment
            return local.dt.tz_localize(zone, ambiguous=False, nonexistent="shift_forward").dt.tz_convert("UTC")
        except ZoneInfoNotFoundError:
            pass
    elif zone in ZONE_HOURS:
        return (local - pd.Timedelta(hours=ZONE_HOURS[zone])).dt.tz_localize("UTC")
    elif offset := OFFSET.fullmatch(zone):
        sign, hours, minutes = offset.groups()
        ahead = pd.Timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        return (local + ahead if sign == "-" else local - ahead).dt.tz_localize("UTC")
    raise DataError(f"{where} has the time zone {zone.upper()!r}, which is unknown or ambiguous. Write it as +01:00.")
