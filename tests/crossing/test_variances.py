"""Progeny variances against simulated meioses and against the dense formula."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.crossing import variances
from fieldcast.crossing.linkage import Linkage
from fieldcast.crossing.usefulness import compute_selection_intensity
from fieldcast.crossing.variances import compute_progeny_variances
from fieldcast.data.genotypes import Genotypes, create_marker_table
from fieldcast.data.markers import Markers

PROGENY_COUNT = 20_000
POSITIONS = np.tile(np.linspace(0, 120, 20), 2)
CHROMOSOMES = np.repeat(["1", "2"], 20)
LINKAGE = Linkage.from_positions(pd.DataFrame({"chromosome": CHROMOSOMES, "position_cm": POSITIONS}))


def create_markers(dosages, ploidy=2):
    table = create_marker_table([f"m{index}" for index in range(dosages.shape[1])])
    return Markers.from_genotypes(Genotypes(pd.RangeIndex(len(dosages)), table, dosages.astype(np.int8), ploidy))


def simulate_gametes(first, second, rng):
    distances = np.where(np.diff(POSITIONS, prepend=np.inf) < 0, np.inf, np.diff(POSITIONS, prepend=0))
    switches = rng.random((PROGENY_COUNT, len(POSITIONS))) < (1 - np.exp(-2 * distances / 100)) / 2
    return np.where(np.cumsum(switches, axis=1) % 2, first, second)


def draw_phase(dosages, rng):
    """Return two haplotypes for each offspring, with a new random phase."""
    first = np.where(dosages == 1, rng.integers(0, 2, (PROGENY_COUNT, len(dosages))), dosages // 2)
    return first, dosages - first


@pytest.mark.parametrize(("progeny", "is_inbred"), [("dh", True), ("ril", True), ("dh", False), ("f1", False)])
def test_the_variance_matches_simulated_progeny(progeny, is_inbred):
    rng = np.random.default_rng(1)
    dosages = 2 * rng.integers(0, 2, (3, 40)) if is_inbred else rng.integers(0, 3, (3, 40))
    # Effects in coupling phase make linkage matter.
    effects = np.abs(rng.normal(size=40)) * np.where(dosages[0] >= dosages[1], 1, -1)
    haplotypes = [simulate_gametes(*draw_phase(parent, rng), rng) for parent in dosages[:2]]
    if progeny == "dh":
        haplotypes = [simulate_gametes(*haplotypes, rng)] * 2
    for _ in range(10 * (progeny == "ril")):
        haplotypes = [simulate_gametes(*haplotypes, rng) for _ in range(2)]
    values = sum(haplotypes) @ effects
    predicted = compute_progeny_variances(create_markers(dosages), [effects[:, None]], LINKAGE, progeny)[0, 0, 1]
    assert predicted == pytest.approx(values.var(), rel=3 * np.sqrt(2 / PROGENY_COUNT))
    assert values.mean() == pytest.approx(
        dosages[:2].mean(axis=0) @ effects, abs=3 * np.sqrt(predicted / PROGENY_COUNT)
    )


def test_a_tetraploid_gamete_samples_two_of_four_chromosomes():
    rng = np.random.default_rng(2)
    dosages, effects = rng.integers(0, 5, (2, 40)), rng.normal(size=40)
    values = sum(rng.hypergeometric(parent, 4 - parent, 2, (PROGENY_COUNT, 40)) for parent in dosages) @ effects
    predicted = compute_progeny_variances(create_markers(dosages, 4), [effects[:, None]], LINKAGE, "f1")[0, 0, 1]
    assert predicted == pytest.approx(values.var(), rel=3 * np.sqrt(2 / PROGENY_COUNT))


@given(st.integers(0, 10**6), st.sampled_from(["dh", "ril"]), st.integers(1, 3))
def test_the_variance_equals_the_dense_formula(seed, progeny, column_count):
    rng = np.random.default_rng(seed)
    dosages, factor = 2 * rng.integers(0, 2, (4, 30)), rng.normal(size=(30, column_count))
    chromosomes, positions = rng.choice(["1", "2"], 30), np.where(rng.random(30) < 0.2, np.nan, rng.uniform(0, 100, 30))
    fractions = (1 - np.exp(-np.abs(positions[:, None] - positions) / 50)) / 2
    fractions = np.where((chromosomes[:, None] == chromosomes) & np.isfinite(fractions), fractions, 0.5) * (
        1 - np.eye(30)
    )
    correlations = 1 - 2 * (2 * fractions / (1 + 2 * fractions) if progeny == "ril" else fractions)
    differences = (dosages[:, None] - dosages) / 2
    expected = np.einsum("abi,ij,abj->ab", differences, correlations * (factor @ factor.T), differences)
    linkage = Linkage.from_positions(pd.DataFrame({"chromosome": chromosomes, "position_cm": positions}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(variances, "_MARKERS_PER_BLOCK", 5)
        actual = compute_progeny_variances(create_markers(dosages), [factor], linkage, progeny)[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3)


def test_without_a_map_physical_positions_are_scaled_and_the_assumption_is_stated():
    table = pd.DataFrame({"chromosome": ["1", "1", "1", ""], "position": [10, 20, 50, 7], "position_cm": np.nan})
    linkage = Linkage.from_positions(table)
    np.testing.assert_allclose(linkage.groups[0][1], [0, 37.5, 150])
    assert linkage.unlinked_indices.tolist() == [3]
    assert "assumed to span 150 cM" in linkage.assumption
    assert "assumed to be unlinked" in Linkage.from_positions(table.assign(chromosome="")).assumption
    assert LINKAGE.assumption == ""


def test_selection_intensities_match_the_tabulated_ones():
    assert [compute_selection_intensity(fraction) for fraction in (0.05, 0.1, 0.5, 1)] == pytest.approx(
        [2.063, 1.755, 0.798, 0], abs=1e-3
    )
