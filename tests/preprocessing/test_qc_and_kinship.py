from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import compute_kinship

from fieldcast.data.genotypes import MISSING, Genotypes, create_marker_table
from fieldcast.data.kinship import Kinship, clip_to_semidefinite
from fieldcast.data.markers import Markers
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.preprocessing import qc
from fieldcast.preprocessing.duplicates import find_duplicates_by_kinship, find_duplicates_by_markers
from fieldcast.preprocessing.qc import check_marker_missingness, check_minor_allele_frequency


def create_genotypes(dosages, **options):
    lines, markers = np.shape(dosages)
    names = create_marker_table([f"m{index:04d}" for index in range(markers)])
    return Genotypes(pd.Index([f"L{index:03d}" for index in range(lines)]), names, dosages, **options)


def check_markers(genotypes, maf, max_missing):
    return check_minor_allele_frequency(check_marker_missingness(genotypes, max_missing), maf)


def filter_genotypes(genotypes, maf, max_missing):
    return qc.filter_genotypes(genotypes, maf, max_missing)


@given(st.integers(0, 10**6), st.sampled_from([2, 4]), st.booleans(), st.sampled_from([(5, 2100), (300, 7)]))
def test_vanraden_equals_the_dense_formula(seed, ploidy, fractional, shape):
    rng = np.random.default_rng(seed)
    dosages = rng.uniform(0, ploidy, shape) if fractional else rng.integers(0, ploidy + 1, shape).astype(float)
    dosages[1:][rng.random(shape)[1:] < 0.1] = np.nan
    stored = dosages.astype(np.float32) if fractional else np.nan_to_num(dosages, nan=MISSING).astype(np.int8)
    frequency = np.nanmean(dosages, axis=0) / ploidy
    centred = np.nan_to_num(dosages - ploidy * frequency)
    expected = centred @ centred.T / (ploidy * np.sum(frequency * (1 - frequency)))
    markers = Markers.from_genotypes(create_genotypes(np.asfortranarray(stored), ploidy=ploidy))
    np.testing.assert_allclose(markers.compute_kinship(), expected, atol=1e-4)
    np.testing.assert_allclose(
        markers.compute_kinship(markers.select_lines(np.array([3, 1]))), expected[:, [3, 1]], atol=1e-4
    )
    np.testing.assert_allclose(markers.compute_kinship_diagonal(), expected.diagonal(), atol=1e-4)


def test_markers_are_filtered_before_lines_and_thresholds_pass():
    dosages = np.tile(np.int8([[0], [2]]), (5, 6))
    dosages[:, 0] = 0
    dosages[:, 1] = [1, *[0] * 9]
    dosages[:6, 2] = dosages[:5, 3] = MISSING
    dosages[0, 4:] = MISSING
    filtered = filter_genotypes(create_genotypes(dosages), maf=0.05, max_missing=0.5)
    assert list(check_markers(create_genotypes(dosages), 0.05, 0.5)["reason"]) == [
        "minor allele frequency under 0.05",
        "",
        "over 50% of calls missing",
        "",
        "",
        "",
    ]
    assert list(filtered.line_checks.query("reason != ''")["line"]) == ["L000"]
    assert (filtered.counts["missing_calls"], filtered.counts["markers_kept"], len(filtered.lines)) == (13, 4, 9)


def test_scaled_markers_skip_the_frequency_filter():
    dosages = np.float32([[-0.3, 1], [-0.3, -1], [0.6, np.nan]])
    assert filter_genotypes(create_genotypes(dosages, scaled=True), 0.5, 0.5).counts["markers_kept"] == 2


def test_the_order_of_a_file_changes_nothing():
    genotypes, rng = simulate().genotypes, np.random.default_rng(0)
    rows, columns = (rng.permutation(size) for size in genotypes.dosages.shape)
    markers = genotypes.markers.iloc[columns].reset_index(drop=True)
    shuffled = replace(
        genotypes, lines=genotypes.lines[rows], markers=markers, dosages=genotypes.dosages[rows][:, columns]
    )
    first, second = (filter_genotypes(each, 0.05, 0.5) for each in (genotypes, shuffled))
    assert first.lines.equals(second.lines)
    np.testing.assert_array_equal(first.markers.dosages, second.markers.dosages)


@pytest.mark.parametrize("scaled", [False, True])
def test_duplicates_need_over_99_percent_of_shared_calls_equal(scaled):
    dosages = 2 * np.random.default_rng(0).integers(0, 2, (6, 1000)).astype(np.float32)
    dosages[[2, 4, 5]] = dosages[1]
    dosages[2, :9], dosages[4, -10:], dosages[5, 300:600] = 1, 1, np.nan
    dosages[5, :9] = dosages[5, 20:25] = 1
    groups, equal_fractions = find_duplicates_by_markers(
        Markers.from_genotypes(create_genotypes(dosages - scaled, scaled=scaled))
    )
    assert list(groups) == [0, 1, 1, 3, 4, 1]
    assert equal_fractions[1] == pytest.approx(0.991)


def test_a_kinship_alone_shows_clones():
    genotypes = simulate(missing_calls=0).genotypes
    genotypes.dosages[50] = genotypes.dosages[7]
    groups = find_duplicates_by_kinship(compute_kinship(genotypes))
    assert (groups[50], len(set(groups))) == (7, 119)


def test_a_rounded_kinship_is_clipped_and_distances_are_refused():
    genotypes = simulate(markers=60).genotypes
    kinship = compute_kinship(genotypes)
    clipped, lowest = clip_to_semidefinite(Kinship(genotypes.lines, kinship.round(1)))
    assert lowest < -0.1
    assert np.linalg.eigvalsh(clipped)[0] > -1e-3
    assert np.abs(clipped - kinship).mean() < np.abs(kinship.round(1) - kinship).mean()
    with pytest.raises(InputError, match=r"k\.csv.*positive semi-definite"):
        clip_to_semidefinite(
            Kinship(genotypes.lines, kinship.diagonal() + kinship.diagonal()[:, None] - 2 * kinship, "k.csv")
        )


def test_simulated_families_have_linkage_and_repeat_with_the_seed():
    first = simulate(families=3, family_size=200, missing_calls=0, seed=5)
    family = pd.DataFrame(first.genotypes.dosages[:200])
    correlations = family.loc[:, family.std() > 0].corr().abs().to_numpy()
    assert np.median(correlations.diagonal(1)) > 0.7 > 0.1 > np.median(correlations.diagonal(60))
    assert first.phenotypes.values.equals(
        simulate(families=3, family_size=200, missing_calls=0, seed=5).phenotypes.values
    )
