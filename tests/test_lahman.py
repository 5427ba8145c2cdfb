"""The example database, which follows a package whose columns change between releases."""

import doctest
import re
from pathlib import Path

import relpfn

README = Path(__file__).parents[1] / "README.md"


def test_a_famous_season_has_its_known_figures():
    pitching = relpfn.load_lahman(since=1999, trusted=True).tables["pitching"].df
    martinez = pitching.query("player_id == 'martipe02' and team_season == 'BOS1999'")
    assert martinez[["W", "IPouts", "SO"]].to_numpy().tolist() == [[23, 640, 313]]


def test_the_readme_example_prints_the_rows_that_it_shows(capsys):
    code, shown = re.search(r"```python\n(.*?)```\s+```\n(.*?)```", README.read_text("utf-8"), re.DOTALL).groups()
    exec(code, {})
    any_chances = re.sub(r"0\.\d+", "0...", shown)  # they differ by rounding between processors
    printed = capsys.readouterr().out
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(any_chances, printed, flags), printed
