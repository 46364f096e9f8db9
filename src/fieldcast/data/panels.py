"""What merged markers retain of their panels, so that new lines can be coded and imputed as in training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ReferencePanel:
    """One panel of a merge.

    Attributes:
        table: The panel's markers that passed QC, with the names and alleles of its own file.
        marker_indices: The index of each of them among the merged markers.
        reversed_mask: True where the merged marker counts the other allele.
        donor_indices: The rows of `PanelReference.donor_calls` that were genotyped on this panel.
    """

    table: pd.DataFrame
    marker_indices: np.ndarray
    reversed_mask: np.ndarray
    donor_indices: np.ndarray


@dataclass(frozen=True, eq=False)
class PanelReference:
    """The `panels` of a merge, and `donor_calls`: a sample of their lines × the merged markers, before imputation."""

    panels: list[ReferencePanel]
    donor_calls: np.ndarray
