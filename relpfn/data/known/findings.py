"""A decision about when something was known, with its evidence."""

from typing import Literal, NamedTuple

# fixed: known with its row. planned: a date that is known with its row, before it has come.
# later: a date that is known once it has passed. unknown: no feature may read it.
Verdict = Literal["fixed", "planned", "later", "unknown"]
VERDICTS: tuple[Verdict, ...] = ("fixed", "planned", "later", "unknown")  # where a schema lists several, the first wins
STATED = "stated in the schema"


class Finding(NamedTuple):
    verdict: Verdict
    evidence: str
