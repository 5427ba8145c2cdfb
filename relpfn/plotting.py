"""Figures that show once in a notebook, and need neither pyplot's global state nor a screen."""

from io import BytesIO
from typing import Any

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png", dpi=90)
        return buffer.getvalue()


def new_figure(
    panels: int = 1, width: float = 6.5, height: float = 3.6, rows: int = 1, **options: Any
) -> tuple[Figure, Any]:
    """A figure with `panels` axes side by side, in each row."""
    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, panels, **options)
    for one in figure.axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes
