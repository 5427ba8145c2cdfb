"""Draw a schema: parents above their children, each arrow a foreign key.

Tables sit in the slots of a grid. An arrow that crosses a row gets its own slot there, and so passes behind no table.
"""

from collections.abc import Hashable, Mapping
from itertools import pairwise
from statistics import mean

import networkx as nx
from matplotlib.figure import Figure

from relpfn.data.table import Table
from relpfn.plotting import new_figure

TABLES_A_ROW = 4
TABLE_WIDTH, LANE_WIDTH, LINE_HEIGHT, ROW_GAP = 2.2, 0.12, 0.15, 0.55  # inches
CHARACTERS = 32  # that fit in a table's width

Slot = Hashable  # a table's name, or a parent and a row: the lane in which arrows to that parent cross that row


def draw_schema(tables: Mapping[str, Table], sizes: Mapping[str, int] | None = None) -> Figure:
    links = [(parent, name) for name, table in tables.items() for parent in table.foreign_keys.values()]
    row_of = _rows(tables, links)
    routes = [_route(parent, child, row_of) for parent, child in dict.fromkeys(links) if parent != child]
    rows = _slots(row_of, routes)

    def width(slot: Slot) -> float:
        return TABLE_WIDTH if slot in tables else LANE_WIDTH

    texts = {name: _lines(name, table, sizes[name] if sizes else len(table.df)) for name, table in tables.items()}
    full_width = max(sum(map(width, row)) for row in rows)
    x, top, bottom, y = {}, {}, {}, 0.0
    for row in rows:
        height = LINE_HEIGHT * (1 + max(len(texts[slot]) for slot in row if isinstance(slot, str)))
        left = (full_width - sum(map(width, row))) / 2
        for slot in row:
            x[slot], top[slot], bottom[slot] = left + width(slot) / 2, y, y + height
            left += width(slot)
        y += height + ROW_GAP

    figure, axes = new_figure(width=full_width + 0.1, height=y - ROW_GAP + 0.2)
    axes.set(xlim=(0, full_width), ylim=(y - ROW_GAP + 0.05, -0.05))
    axes.axis("off")
    for name, table in tables.items():
        colour = "#fdebd3" if table.time_column else "#dbe9f6"
        axes.bar(x[name], bottom[name] - top[name], TABLE_WIDTH - 0.2, top[name], color=colour, edgecolor="grey")
        middle = (top[name] + bottom[name]) / 2
        axes.text(x[name], middle, "\n".join(texts[name]), ha="center", va="center", size=8, parse_math=False)
    for upper, *lanes, lower in (sorted(route, key=top.__getitem__) for route in routes):
        points = [(x[upper], bottom[upper])]
        points += [(x[lane], end[lane]) for lane in lanes for end in (top, bottom)]
        points += [(x[lower], top[lower])]
        axes.plot(*zip(*points, strict=True), color="grey", linewidth=0.9)
        for parent, child, (tip, tail) in ((upper, lower, points[:2]), (lower, upper, (points[-1], points[-2]))):
            if (parent, child) in links:
                axes.annotate(
                    "", tip, tail, arrowprops={"arrowstyle": "-|>", "color": "grey", "shrinkA": 0, "shrinkB": 0}
                )
    return figure


def _rows(tables: Mapping[str, Table], links: list[tuple[str, str]]) -> dict[str, int]:
    """Each table goes in the first row with room that is below its parents. In a circle, the first drawn is on top."""
    graph = nx.DiGraph(links)
    graph.add_nodes_from(tables)
    circles = nx.condensation(graph)
    row_of: dict[str, int] = {}
    for circle in nx.topological_sort(circles):
        for name in sorted(circles.nodes[circle]["members"]):
            row = 1 + max((row_of[other] for other in nx.all_neighbors(graph, name) if other in row_of), default=-1)
            while list(row_of.values()).count(row) == TABLES_A_ROW:
                row += 1
            row_of[name] = row
    return row_of


def _route(parent: str, child: str, row_of: Mapping[str, int]) -> list[Slot]:
    """The slots from the upper table to the lower."""
    upper, lower = sorted((parent, child), key=row_of.__getitem__)
    return [upper, *((upper, row) for row in range(row_of[upper] + 1, row_of[lower])), lower]


def _slots(row_of: Mapping[str, int], routes: list[list[Slot]]) -> list[list[Slot]]:
    """Each row's slots from left to right, each near those above it that it is joined to."""
    above: dict[Slot, list[Slot]] = {name: [] for name in row_of}
    for route in routes:
        for upper, lower in pairwise(route):
            above.setdefault(lower, []).append(upper)
    rows: list[list[Slot]] = [[] for _ in range(max(row_of.values()) + 1)]
    for slot in above:
        rows[slot[1] if isinstance(slot, tuple) else row_of[str(slot)]].append(slot)
    place: dict[Slot, float] = {}
    for row in rows:
        row.sort(key=lambda slot: mean([place[upper] for upper in above[slot]] or [1.0]))
        place |= {slot: (index + 0.5) / len(row) for index, slot in enumerate(row)}
    return rows


def _lines(name: str, table: Table, size: int) -> list[str]:
    lines = [name, f"{size:,} rows"]
    lines += [
        f"{role}: {column}" for role, column in (("key", table.primary_key), ("time", table.time_column)) if column
    ]
    lines += [f"{column} → {parent}" for column, parent in table.foreign_keys.items()]
    return [line if len(line) <= CHARACTERS else line[: CHARACTERS - 1] + "…" for line in lines]
