"""Maps of the fields of a field book."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from fieldcast.reporting.plots import GREY, create_panels, encode_figure, format_label

# Size and time limits: the number of maps, and of labelled plots in all of them.
MAX_FIELD_MAPS, _MAX_LABELLED_PLOTS = 24, 800
# A candidate's only plot in its replicate, a candidate with a further plot, and a check.
_PLOT_COLOURS = ListedColormap(["#dcebf5", "#a8dcc9", "#f5cf7a"])
# Measured for the labels' font size.
_INCHES_PER_LETTER, _INCHES_PER_ROW = 0.056, 0.24
_MIN_LABEL_LENGTH = 7
_MAX_HEIGHT_INCHES = 5.0


@encode_figure
def plot_field_maps(book: pd.DataFrame) -> Figure:
    """Plot the first fields of the field `book`. Plots are labelled with their lines where the names fit."""
    fields = dict(list(book.groupby("environment"))[:MAX_FIELD_MAPS])
    row_count, column_count = book[["row", "column"]].max()
    name_length = min(book["line"].str.len().max(), 2 * _MIN_LABEL_LENGTH)
    is_narrow = column_count * (name_length + 1) * _INCHES_PER_LETTER <= 4.4
    has_labels = (
        sum(map(len, fields.values())) <= _MAX_LABELLED_PLOTS
        and row_count * _INCHES_PER_ROW <= _MAX_HEIGHT_INCHES
        and column_count * (min(name_length, _MIN_LABEL_LENGTH) + 1) * _INCHES_PER_LETTER <= 9.3
    )
    height = float(np.clip(row_count * _INCHES_PER_ROW, 0.5, _MAX_HEIGHT_INCHES if has_labels else 3.0))
    figure, all_axes = create_panels(fields, 1 if has_labels and not is_narrow else 2, height, left=0.5, bottom=0.45)
    for field, axes in zip(fields.values(), all_axes, strict=True):
        _draw_field(axes, field, has_labels)
    return figure


def _draw_field(axes: Axes, field: pd.DataFrame, has_labels: bool) -> None:
    cells = field["row"].to_numpy() - 1, field["column"].to_numpy() - 1
    row_count, column_count = field[["row", "column"]].max()
    kinds, blocks = np.full((2, row_count, column_count), np.nan)
    kinds[cells] = np.where(field["check"], 2, field.duplicated(["line", "replicate"], keep=False))
    blocks[cells] = field.groupby(["replicate", "block"]).ngroup()
    extent = (0.5, column_count + 0.5, row_count + 0.5, 0.5)
    axes.imshow(kinds, _PLOT_COLOURS, vmin=0, vmax=2, aspect="auto", interpolation="none", extent=extent)
    rows, columns = np.nonzero(np.abs(np.diff(blocks, axis=0)) > 0)
    axes.hlines(rows + 1.5, columns + 0.5, columns + 1.5, color=GREY, linewidth=1.2)
    rows, columns = np.nonzero(np.abs(np.diff(blocks, axis=1)) > 0)
    axes.vlines(columns + 1.5, rows + 0.5, rows + 1.5, color=GREY, linewidth=1.2)
    axes.set(xlabel="column", ylabel="row")
    axes.locator_params(integer=True, min_n_ticks=1)
    if has_labels:
        max_length = int(axes.bbox.width / axes.figure.dpi / column_count / _INCHES_PER_LETTER) - 1
        for plot in field.itertuples():
            axes.text(plot.column, plot.row, format_label(plot.line, max_length), ha="center", va="center", size=6.5)
