import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from relpfn import sample_database
from relpfn.prior.plurel import Sizes


@pytest.mark.parametrize("tables, seed", [(1, 0), (6, 4), (9, 1), (14, 2)])
def test_a_schema_fits_a_page_and_no_arrow_passes_behind_a_table(tables, seed):
    db = sample_database(seed, Sizes((tables, tables), (3, 3), (5, 5), (9, 9)))
    figure = db.diagram()
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    boxes = [bar.get_window_extent() for bar in axes.patches]
    labels = [text.get_window_extent() for text in axes.texts if text.get_text()]
    assert figure.get_figwidth() < 11 and len(boxes) == tables
    assert all(box.contains(*label.p0) and box.contains(*label.p1) for box, label in zip(boxes, labels, strict=True))
    assert len(axes.lines) == sum(len(table.foreign_keys) for table in db.tables.values())
    for line in axes.lines:
        path = line.get_transform().transform_path(line.get_path()).interpolated(20)
        assert not np.any([box.padded(-1).count_contains(path.vertices) for box in boxes])
