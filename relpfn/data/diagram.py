"""Draw a schema: parents on the left, each arrow a foreign key."""

from collections.abc import Mapping

import networkx as nx
from matplotlib.figure import Figure

from relpfn.data.table import Table
from relpfn.plotting import new_figure


def draw_schema(tables: Mapping[str, Table]) -> Figure:
    graph = nx.DiGraph()
    graph.add_nodes_from(tables)
    graph.add_edges_from((parent, name) for name, table in tables.items() for parent in table.foreign_keys.values())
    circles = nx.condensation(graph)
    layers = [
        sorted(name for circle in generation for name in circles.nodes[circle]["members"])
        for generation in nx.topological_generations(circles)
    ]
    figure, axes = new_figure(width=1 + 2.6 * len(layers), height=0.5 + 1.1 * max(map(len, layers)))
    axes.set(xlim=(-0.5, len(layers) - 0.5), ylim=(1, 0))
    axes.axis("off")
    boxes = {}
    for x, layer in enumerate(layers):
        for y, name in enumerate(layer):
            table = tables[name]
            lines = [f"{name} ({len(table.df):,} rows)"]
            lines += [f"{role}: {c}" for role, c in (("key", table.primary_key), ("time", table.time_column)) if c]
            lines += [f"{column} → {parent}" for column, parent in table.foreign_keys.items()]
            style = {
                "boxstyle": "round",
                "facecolor": "#fdebd3" if table.time_column else "#dbe9f6",
                "edgecolor": "grey",
            }
            place = (x, (y + 0.5) / len(layer))
            boxes[name] = axes.text(
                *place, "\n".join(lines), ha="center", va="center", size=8, bbox=style, parse_math=False
            )
    for parent, name in graph.edges:
        if parent != name:
            arrow = {
                "arrowstyle": "-|>",
                "color": "grey",
                "shrinkA": 4,
                "shrinkB": 4,
                "connectionstyle": "arc3,rad=0.08",
            }
            axes.annotate(
                "", (1, 0.5), (0, 0.5), xycoords=boxes[parent], textcoords=boxes[name], arrowprops=arrow, zorder=1
            )
    return figure
