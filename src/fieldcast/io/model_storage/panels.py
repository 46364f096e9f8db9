"""The stored form of what a model retains of its marker panels. Its keys belong to `schema.FORMAT_VERSION`."""

from dataclasses import replace

import numpy as np

from fieldcast.data.markers import Markers
from fieldcast.data.panels import PanelReference, ReferencePanel
from fieldcast.io.model_storage.tables import decode_table, encode_table
from fieldcast.models.base import ModelState


def encode_panels(markers: Markers) -> ModelState:
    """Convert the panels of `markers` to JSON values and plain arrays. There are none for a single panel."""
    reference = markers.panel_reference
    if reference is None:
        return ModelState({}, {})
    arrays = {"panels.donor_calls": reference.donor_calls, "panels.absent_variance": np.array(markers.absent_variance)}
    for index, panel in enumerate(reference.panels):
        arrays |= {
            f"panels.{index}.marker_indices": panel.marker_indices,
            f"panels.{index}.reversed_mask": panel.reversed_mask,
            f"panels.{index}.donor_indices": panel.donor_indices,
        }
    return ModelState({"panels": [encode_table(panel.table) for panel in reference.panels]}, arrays)


def decode_panels(state: ModelState, markers: Markers) -> Markers:
    """Return `markers` with the panels that `encode_panels` put in `state`."""
    if "panels" not in state.metadata:
        return markers
    panels = [
        ReferencePanel(
            table=decode_table(table),
            marker_indices=state.arrays[f"panels.{index}.marker_indices"],
            reversed_mask=state.arrays[f"panels.{index}.reversed_mask"],
            donor_indices=state.arrays[f"panels.{index}.donor_indices"],
        )
        for index, table in enumerate(state.metadata["panels"])
    ]
    reference = PanelReference(panels, state.arrays["panels.donor_calls"])
    return replace(markers, absent_variance=state.arrays["panels.absent_variance"], panel_reference=reference)
