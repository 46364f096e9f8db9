"""The report section that plots marker effects along the genome."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.reporting.page import Section
from fieldcast.reporting.plots import COLOURS, GREY, MAX_PANELS, MAX_POINTS, create_panels, encode_figure, format_label

_MAX_CHROMOSOME_LABELS = 30


def create_marker_effect_sections(effects: pd.DataFrame) -> list[Section]:
    """Return the section for the table `effects` from `tabulate_marker_effects`, or none if all effects are 0."""
    if not effects["effect"].any():
        return []
    text = (
        "The additive effect of one copy of each marker's counted allele. Linked markers share the effect of a region, "
        "so a peak shows a region, and is no test of significance. All values are in marker_effects.csv."
    )
    return [Section("Marker effects", text, _plot_effects(effects))]


@encode_figure
def _plot_effects(effects: pd.DataFrame) -> Figure:
    traits = dict(list(effects.groupby("trait", sort=False))[:MAX_PANELS])
    figure, all_axes = create_panels(traits, column_count=1, height=1.5, left=0.9, bottom=0.45)
    for table, axes in zip(traits.values(), all_axes, strict=True):
        codes, names = pd.factorize(table["chromosome"])
        values = table["effect"].to_numpy()
        # Each bin of adjacent markers is drawn as its range, which looks the same as all of its markers.
        bins = pd.DataFrame({"x": np.arange(len(values)), "effect": values}).groupby(
            [codes, np.arange(len(values)) * MAX_POINTS // len(values)]
        )
        ranges = bins.agg(x=("x", "mean"), low=("effect", "min"), high=("effect", "max"))
        for parity, colour in enumerate((COLOURS[0], COLOURS[4])):
            part = ranges[ranges.index.get_level_values(0) % 2 == parity]
            ends = np.column_stack([part["low"].clip(upper=0), part["high"].clip(lower=0), np.full(len(part), np.nan)])
            axes.plot(part["x"].repeat(3), ends.ravel(), color=colour, linewidth=0.8)
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.margins(x=0.01)
        if any(names) and len(names) <= _MAX_CHROMOSOME_LABELS:
            centres = pd.Series(np.arange(len(codes))).groupby(codes).mean()
            axes.set_xticks(centres, [format_label(name or "?", 6) for name in names], size=7)
        axes.set(
            xlabel="markers, by chromosome" if any(names) else "markers, in the order of the file", ylabel="effect"
        )
    return figure
