"""The style of figures, and the plots that several reports share."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.transforms import Bbox

from fieldcast.errors import sanitize_text
from fieldcast.reporting.tables import shorten_trait_names

# Okabe and Ito's colours, which colour-blind readers can distinguish. Markers cycle with another period.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
MARKERS = "os^DvP"
GREY = "#8c959f"
# Size limits: panels and points are separate SVG elements.
MAX_PANELS = 6
MAX_POINTS = 1500
# Measured for the font size below: the height of a label, and the mean width of a character.
_INCHES_PER_LABEL = 0.13
_INCHES_PER_LETTER = 0.075
# The distance from a point to its label.
_LABEL_GAP_INCHES = 0.06
# About one column for each pixel of the page.
_MAX_IMAGE_COLUMNS = 1200
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fieldcast",
    "text.parse_math": False,
}


def encode_figure[**P](draw: Callable[P, Figure]) -> Callable[P, str]:
    """Decorate `draw` so that it applies the style and returns its figure as an SVG data URI."""

    @wraps(draw)
    def draw_and_encode(*args: P.args, **kwargs: P.kwargs) -> str:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            # Text stays text in the SVG, so the reader's fonts supply any glyph that matplotlib's lack.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            svg = io.BytesIO()
            draw(*args, **kwargs).savefig(
                svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return draw_and_encode


def create_panels(
    titles: Iterable[object],
    column_count: int = 2,
    height: float = 2.6,
    left: float = 0.7,
    right: float = 0.15,
    bottom: float = 0.55,
    width: float = 10.0,
) -> tuple[Figure, list[Axes]]:
    """Create a grid of axes. Sizes are in inches, and fixed, because automatic layout draws everything twice.

    Args:
        titles: One for each panel.
        column_count: The maximum number of panels in a row.
        height: Of one panel.
        left: The margin to the left of each panel.
        right: The margin to the right of the grid.
        bottom: The margin below each panel.
        width: Of the figure.
    """
    names = list(titles)
    column_count = min(column_count, len(names))
    row_count = math.ceil(len(names) / column_count)
    total_height, panel_width = row_count * (height + bottom + 0.35), (width - right) / column_count - left
    figure = Figure(figsize=(width, total_height))
    grid = figure.add_gridspec(
        row_count,
        column_count,
        left=left / width,
        right=1 - right / width,
        bottom=bottom / total_height,
        top=1 - 0.35 / total_height,
        wspace=left / panel_width,
        hspace=(bottom + 0.35) / height,
    )
    return figure, [
        figure.add_subplot(grid[index], title=format_label(name, int(panel_width / 0.08)))
        for index, name in enumerate(names)
    ]


def format_label(name: object, max_length: int = 24) -> str:
    """Shorten `name` to `max_length` in the middle, since related names tend to differ at either end."""
    text = shorten_trait_names(sanitize_text(name)).replace("\n", " ")
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[len(text) - (max_length - 1) // 2 :]}"


def get_label_margin(names: Iterable[object]) -> float:
    """Return the margin in inches that `names` need as tick labels."""
    return 0.3 + _INCHES_PER_LETTER * max(len(format_label(name)) for name in names)


def get_series_style(index: int) -> dict[str, Any]:
    """Return the colour and marker of the series at `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def add_legend(figure: Figure, handles: Sequence, names: Iterable[object]) -> None:
    """Add a legend of `handles` and their `names` to the right of the top row of `figure`."""
    corner = np.max([axes.get_position().max for axes in figure.axes], axis=0)
    figure.legend(handles, [format_label(name) for name in names], loc="upper left", bbox_to_anchor=tuple(corner))


def label_points(axes: Axes, points: pd.DataFrame) -> None:
    """Write the index of `points` (x and y) beside them on `axes`, in order, where it covers no other label or point.

    Call this last, since it depends on the limits of `axes`.
    """
    points, dpi = points.dropna(), axes.figure.dpi
    axes.autoscale_view()
    centres = axes.transData.transform(points.to_numpy(float)).reshape(-1, 2)
    gap, height = _LABEL_GAP_INCHES * dpi, _INCHES_PER_LABEL * dpi
    occupied = [Bbox([centre - gap / 2, centre + gap / 2]) for centre in centres]
    for name, (x, y) in zip(points.index, centres, strict=True):
        text = format_label(name, 14)
        width = len(text) * _INCHES_PER_LETTER * dpi
        for left, bottom in product((x + gap, x - gap - width), (y - height / 2, y, y - height)):
            box = Bbox.from_bounds(left, bottom, width, height)
            if axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max) and not box.count_overlaps(occupied):
                anchor = box.x0 if left > x else box.x1, box.y0 + height / 2
                position = axes.transData.inverted().transform(anchor)
                axes.text(position[0], position[1], text, size=7.5, ha="left" if left > x else "right", va="center")
                occupied.append(box)
                break


def draw_heat_map(axes: Axes, table: pd.DataFrame, colour_map: str, limits: tuple[float, float]) -> AxesImage:
    """Draw `table` on `axes`, mapping `limits` to the ends of `colour_map`. Labels are drawn only if they fit."""
    image = axes.imshow(
        table.to_numpy(float), colour_map, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="none"
    )
    width, height = np.array(axes.bbox.size) / axes.figure.dpi
    for axis, names, inches, rotation in ((axes.xaxis, table.columns, width, 90), (axes.yaxis, table.index, height, 0)):
        labels = [format_label(name) for name in names] if has_space_for_labels(len(names), inches) else []
        axis.set_ticks(np.arange(len(labels)), labels, rotation=rotation, fontsize=8)
    return image


def has_space_for_labels(count: int, inches: float) -> bool:
    """Return whether `count` stacked labels fit in this many `inches`."""
    return count * _INCHES_PER_LABEL <= inches


@encode_figure
def plot_line_by_environment(counts: pd.DataFrame, families: np.ndarray) -> Figure:
    """Plot `counts` (environments × lines), with the lines grouped by their `families`."""
    order = np.argsort(families, kind="stable")
    counts, families = counts.iloc[:, order], families[order]
    environment_count, line_count = counts.shape
    height = float(np.clip(0.22 * environment_count, 0.8, 7))
    left = get_label_margin(counts.index) if has_space_for_labels(environment_count, height) else 0.5
    has_line_labels = has_space_for_labels(line_count, 9.85 - left)
    figure, (axes,) = create_panels(
        [""], height=height, left=left, bottom=get_label_margin(counts.columns) if has_line_labels else 0.5
    )
    if line_count > _MAX_IMAGE_COLUMNS:
        counts = counts.T.groupby(np.arange(line_count) * _MAX_IMAGE_COLUMNS // line_count).mean().T
    draw_heat_map(axes, counts, "Blues", (0, 1.2 * max(counts.to_numpy().max(), 1)))
    if not has_space_for_labels(environment_count, height):
        axes.set_ylabel(f"{environment_count} environments")
    if not has_line_labels:
        axes.set_xlabel(f"{line_count:,} lines" + (", by family" if families.any() else ""))
        _draw_family_labels(axes, families, counts.shape[1])
    return figure


def _draw_family_labels(axes: Axes, families: np.ndarray, column_count: int) -> None:
    """Label the families whose columns are wider than their names."""
    names, starts, sizes = np.unique(families, return_index=True, return_counts=True)
    inches = sizes / len(families) * axes.bbox.width / axes.figure.dpi
    is_wide = (names != "") & (inches > _INCHES_PER_LETTER * np.array([len(format_label(name)) + 1 for name in names]))
    scale = column_count / len(families)
    axes.set_xticks(
        (starts + sizes / 2)[is_wide] * scale - 0.5, [format_label(name) for name in names[is_wide]], rotation=0, size=8
    )
    axes.tick_params("x", length=0)
    for edge in np.union1d(starts[is_wide], (starts + sizes)[is_wide]):
        axes.axvline(edge * scale - 0.5, color=GREY, linewidth=0.8)
