"""Several genotype files, through the ingestion graph and a saved model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shared_data import shared

from benchmarks.in_memory import ingest, run_ingestion
from benchmarks.panels import select_calls, split_into_panels
from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import MISSING, reverse_dosages
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.io.synonyms import read_synonyms
from fieldcast.models.training import select_candidates, train_model
from fieldcast.preprocessing.panels.imputation import _RELATIVE_PENALTIES, _regress_markers
from fieldcast.preprocessing.panels.new_lines import GenotypeBatch

ALL = slice(None)
SIMULATION = simulate(families=6, family_size=20, markers=450, traits=1, regions=1)
NAMED = replace(
    SIMULATION.genotypes, markers=SIMULATION.genotypes.markers.assign(ref="A", alt="G", counted_allele="named")
)
UNNAMED = replace(NAMED, markers=NAMED.markers.assign(ref="", alt="", counted_allele="unknown"))


def merge_files(files, **inputs):
    return run_ingestion(files, **inputs)["filtered_genotypes"][0]


def create_overlapping_panels(genotypes):
    """Return two panels that share 40 lines and 150 markers."""
    first = select_calls(genotypes, np.arange(120) % 3 != 0, np.arange(450) % 3 != 0, "a.csv")
    return first, select_calls(genotypes, np.arange(120) % 3 != 1, np.arange(450) % 3 != 1, "b.csv")


def reverse_markers(genotypes, mask, **columns):
    dosages, markers = genotypes.dosages.copy(), genotypes.markers.copy()
    reverse_dosages(dosages, 2, mask)
    for name, value in columns.items():
        markers.loc[mask, name] = value
    return replace(genotypes, dosages=dosages, markers=markers)


def assert_same_kinship(files, expected_files, **inputs):
    actual, expected = merge_files(files, **inputs), merge_files(expected_files)
    assert actual.lines.equals(expected.lines)
    np.testing.assert_allclose(actual.markers.compute_kinship(), expected.markers.compute_kinship(), atol=1e-4)


@pytest.mark.parametrize(("line_split", "marker_split"), [(0, 200), (60, 0), (5, 10)])
def test_batches_and_chromosomes_equal_the_single_file(line_split, marker_split):
    dosages = NAMED.dosages.copy()
    # Each of these fails QC in one of the files, and passes over all of them.
    dosages[3, :150], dosages[:40, 7], dosages[:60, 8] = MISSING, MISSING, 0
    whole = replace(NAMED, dosages=dosages)
    blocks = [
        select_calls(whole, rows, columns, f"{rows}{columns}")
        for columns in (slice(marker_split), slice(marker_split, None))
        for rows in (slice(line_split), slice(line_split, None))
    ]
    actual, expected = merge_files([block for block in blocks if block.dosages.size]), merge_files(whole)
    np.testing.assert_array_equal(actual.markers.dosages, expected.markers.dosages, strict=True)
    pd.testing.assert_frame_equal(actual.markers.table, expected.markers.table)
    assert actual.lines.equals(expected.lines)


@pytest.mark.parametrize(
    ("genotypes", "columns"),
    [(NAMED, {"ref": "G", "alt": "A"}), (NAMED, {"ref": "C", "alt": "T"}), (UNNAMED, {})],
    ids=["swapped", "swapped on the other strand", "unnamed"],
)
def test_alleles_are_harmonised(genotypes, columns):
    first, second = create_overlapping_panels(genotypes)
    recoded = reverse_markers(second, np.arange(300) % 4 < 2, **columns)
    assert_same_kinship([first, recoded], [first, second])


def test_markers_are_matched_by_position():
    first, second = create_overlapping_panels(NAMED)
    table = second.markers.assign(
        marker="x" + second.markers["marker"], chromosome="Chr0" + second.markers["chromosome"]
    )
    assert_same_kinship([first, replace(second, markers=table)], [first, second])


def test_palindromic_markers_on_an_unknown_strand_are_not_trusted():
    first, second = split_into_panels(replace(NAMED, markers=NAMED.markers.assign(alt=["G", "T"] * 225)))
    table = second.markers.replace({"ref": {"A": "T"}, "alt": {"G": "C", "T": "A"}})
    dropped = run_ingestion([first, replace(second, markers=table)])["ingestion.dropped_markers"]
    is_shared_palindrome = second.markers["marker"].isin(first.markers["marker"]) & (second.markers["alt"] == "T")
    assert set(dropped["marker"][dropped["reason"].str.contains("strand")]) == set(
        table["marker"][is_shared_palindrome]
    )


def test_allele_codes_are_matched_to_bases_only_through_shared_lines():
    def encode_alleles(genotypes):
        return replace(genotypes, markers=genotypes.markers.assign(ref="A", alt="B"))

    first, second = create_overlapping_panels(NAMED)
    assert_same_kinship([first, encode_alleles(reverse_markers(second, np.arange(300) % 4 < 2))], [first, second])
    first, second = split_into_panels(NAMED)
    with pytest.raises(InputError, match="such as A/B"):
        merge_files([first, encode_alleles(second)])


def test_positions_that_coincide_by_chance_are_not_matched():
    first, second = (select_calls(NAMED, ALL, slice(start, start + 225), str(start)) for start in (0, 225))
    table = first.markers.assign(marker=second.markers["marker"], alt=["G", "C", "T"] * 75)
    assert_same_kinship([first, replace(second, markers=table)], NAMED)


def test_synonyms_identify_shared_lines():
    first, second = create_overlapping_panels(NAMED)
    aliases = {f"old {name}": name for name in first.lines.intersection(second.lines)}
    renamed = replace(first, lines=first.lines.where(~first.lines.isin(second.lines), "old " + first.lines))
    assert_same_kinship([renamed, second], [first, second], synonyms=aliases)


@pytest.mark.parametrize("shuffled", ["lines", "markers"])
def test_names_that_do_not_correspond_are_refused(shuffled):
    first, second = create_overlapping_panels(UNNAMED)
    dosages = np.random.default_rng(0).permutation(second.dosages, axis=int(shuffled == "markers"))
    with pytest.raises(InputError, match=r"a\.csv and b\.csv agree on only"):
        merge_files([first, replace(second, dosages=dosages)])


def test_a_mislabelled_sample_is_reported_and_not_used():
    first, second = create_overlapping_panels(NAMED)
    name = first.lines.intersection(second.lines)[0]
    second.dosages[second.lines.get_loc(name)] = NAMED.dosages[-1, np.arange(450) % 3 != 1]
    second.dosages[second.lines.get_loc(name), :30] = MISSING
    assert run_ingestion([first, second])["ingestion.shared_lines"].query("is_discordant")["line"].tolist() == [name]
    assert_same_kinship([first, second], [first, select_calls(second, second.lines != name, ALL, "b.csv")])


def test_unconnected_panels_are_refused():
    files = [
        select_calls(NAMED, slice(60), slice(200), "a"),
        select_calls(NAMED, slice(60, None), slice(200, None), "b"),
    ]
    with pytest.raises(InputError, match="cannot be related"):
        merge_files(files)


def test_a_reversed_table_without_shared_lines_is_refused():
    first, second = split_into_panels(UNNAMED)
    with pytest.raises(InputError, match="may count different alleles"):
        merge_files([first, reverse_markers(second, np.ones(300, dtype=bool))])


def test_lines_of_a_sparse_panel_are_not_closer_to_each_other():
    is_sparse = np.arange(120) % 2 == 0
    files = [
        select_calls(NAMED, ~is_sparse, ALL, "dense"),
        select_calls(NAMED, is_sparse, slice(0, None, 15), "sparse"),
    ]

    def compute_distance_ratio(markers):
        diagonal = markers.compute_kinship_diagonal()
        distances = (diagonal + diagonal[:, None] - 2 * markers.compute_kinship()) * (1 - np.eye(120))
        return distances[is_sparse][:, is_sparse].mean() / distances[~is_sparse][:, ~is_sparse].mean()

    merged, whole = merge_files(files).markers, merge_files(NAMED).markers
    assert compute_distance_ratio(merged) == pytest.approx(compute_distance_ratio(whole), abs=0.1)
    assert compute_distance_ratio(replace(merged, absent_variance=0.0)) < 0.7
    assert len(merged.table) > 0.95 * len(whole.table)


def test_one_line_on_two_panels_under_two_names_is_a_duplicate():
    first, second = split_into_panels(NAMED)
    columns = NAMED.markers["marker"].isin(second.markers["marker"]).to_numpy()
    second.dosages[0] = NAMED.dosages[NAMED.lines.get_loc(first.lines[-1]), columns]
    assert {first.lines[-1], second.lines[0]} <= set(run_ingestion([first, second])["ingestion.near_identical"]["line"])


def test_imputation_matches_the_dense_formula():
    calls = np.maximum(NAMED.dosages, 0)
    donors, targets, lines = calls[::2, :90:2], calls[::2, 1:20:2], calls[1::2, :90:2]
    means, line_factors, scales = _regress_markers(donors, targets, lines)
    x, y, new = donors - donors.mean(axis=0), targets - targets.mean(axis=0), lines - donors.mean(axis=0)

    def compute_posterior(penalty):
        inverse = np.linalg.inv(x @ x.T + penalty * np.eye(60))
        scale = np.diag(y.T @ inverse @ y) / 59
        deviance = np.sum(59 * np.log(scale[scale > 0]) - np.linalg.slogdet(inverse)[1] - np.log(penalty))
        factors = np.diag(new @ new.T - new @ x.T @ inverse @ x @ new.T) + penalty
        return deviance, targets.mean(axis=0) + new @ x.T @ inverse @ y, np.outer(factors, scale)

    _, expected_means, expected_variances = min(
        map(compute_posterior, _RELATIVE_PENALTIES * np.sum(x**2) / 60), key=lambda result: result[0]
    )
    np.testing.assert_allclose(means, expected_means, atol=1e-4)
    np.testing.assert_allclose(np.outer(line_factors, scales), expected_variances, atol=1e-4)


@pytest.mark.parametrize("model_name", ["Auto", "Ridge"])
def test_a_saved_model_predicts_each_panel_as_in_training(model_name, tmp_path):
    first, second = create_overlapping_panels(UNNAMED)
    second = reverse_markers(second, np.arange(300) % 4 == 1)
    dataset = ingest([first, second], SIMULATION.phenotypes)
    model = train_model(model_name, dataset, dataset.traits)
    expected = model.predict(select_candidates(dataset, dataset.traits)).set_index(["line", "environment"])
    save_model(model, tmp_path / "model")
    only_second = select_calls(second, ~second.lines.isin(first.lines), ALL, "new.csv")
    one_line = select_calls(first, slice(1), ALL, "one.csv")
    for new, line_count in [(only_second, 40), (one_line, 1), (GenotypeBatch([second, first], {}), 120)]:
        actual = load_model(tmp_path / "model").predict(new).set_index(["line", "environment"])
        assert len(actual) == 2 * line_count
        columns = ["predicted", "sd"]
        np.testing.assert_allclose(actual[columns], expected.loc[actual.index, columns], atol=1e-3)


def test_a_model_of_one_file_takes_batches_and_chromosomes():
    dataset = ingest(NAMED, SIMULATION.phenotypes)
    model = train_model("GBLUP", dataset, dataset.traits)
    files = [
        select_calls(NAMED, rows, slice(start, start + 150), f"{rows}{start}")
        for rows in (slice(50), slice(50, None))
        for start in (0, 150, 300)
    ]
    pd.testing.assert_frame_equal(model.predict(GenotypeBatch(files, {})), model.predict(NAMED))


def test_real_barley_panels_merge():
    directory = shared("data/barley_panels")
    paths = [*sorted(directory.glob("markers_*")), shared("data/barley_popvar/markers.csv.gz")]
    synonyms = read_synonyms(directory / "synonyms.csv.gz", ReaderOptions())
    datasets = run_ingestion([read_genotypes(path) for path in paths], synonyms=synonyms)
    pairs = datasets["ingestion.panel_agreement"].dropna()
    assert pairs[["shared_lines", "shared_markers"]].to_numpy().tolist() == [[42, 693], [181, 2309]]
    np.testing.assert_allclose(pairs["equal_calls"], [0.965, 0.895], atol=0.002)
    assert len(datasets["filtered_genotypes"][0].lines) == 761 + 1565 + 183 + 245 - 42 - 181
