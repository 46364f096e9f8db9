from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fieldcast.crossing.linkage import Linkage
from fieldcast.crossing.parents import CandidateCrosses
from fieldcast.crossing.usefulness import predict_crosses
from fieldcast.data.genotypes import Genotypes, create_marker_table
from fieldcast.data.markers import Markers
from fieldcast.selection.breeding_values import MarkerEffects

DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize("progeny", ["dh", "ril"])
def test_means_variances_and_usefulness_match_popvar(progeny):
    """popvar.R has the call."""
    table = pd.read_csv(DIRECTORY / "simulated_parents.csv", dtype={"chromosome": "str"})
    dosages, effects = table.filter(regex="^P").T, table["effect"].to_numpy()
    markers = Markers.from_genotypes(
        Genotypes(dosages.index, create_marker_table(table["marker"]), dosages.to_numpy(np.int8))
    )
    crosses = CandidateCrosses(dosages.index, markers, *np.triu_indices(len(dosages), 1), progeny, [])
    # PopVar codes the dosages as -1, 0 and 1.
    additive = {"t": MarkerEffects((markers.means - 1) @ effects, effects, np.zeros((len(effects), 0)))}
    actual = predict_crosses(crosses, additive, {"t": 1}, Linkage.from_positions(table), 0.1).sort_values(
        ["female", "male"]
    )
    expected = pd.read_csv(DIRECTORY / "popvar.csv").query("progeny == @progeny").sort_values(["parent1", "parent2"])
    np.testing.assert_allclose(actual["mean"], expected["pred_mu"], atol=1e-4)
    np.testing.assert_allclose(actual["sd"] ** 2, expected["pred_varG"], rtol=1e-4)
    np.testing.assert_allclose(actual["usefulness"], expected["pred_musp_high"], atol=1e-3)
