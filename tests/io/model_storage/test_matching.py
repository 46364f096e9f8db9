"""New genotypes are matched to a saved model by marker name and allele."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import compute_kinship, train_on_simulation

import fieldcast
from benchmarks.in_memory import ingest
from fieldcast import InputError
from fieldcast.data.kinship import Kinship
from fieldcast.io.model_storage import save_model
from fieldcast.models.training import select_candidates, train_model


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True), rtol=1e-5, atol=1e-5)


def write_vcf(table, path, swapped=(), alleles=("A", "G")):
    """`table` counts the second of the `alleles`, which is REF at the `swapped` markers."""
    rows = [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *table.index]]
    for position, (marker, dosages) in enumerate(table.items(), 1):
        step = -1 if marker in swapped else 1
        calls = dosages.map(dict(enumerate(["0/0", "0/1", "1/1"][::step]))).fillna("./.")
        rows.append(["1", str(position), marker, *alleles[::step], ".", ".", ".", "GT", *calls])
    path.write_text("##fileformat=VCFv4.3\n" + "".join("\t".join(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("name", ["Auto", "GBLUP", "Ridge", "WLasso"])
def test_marker_order_swapped_alleles_and_other_lines_change_nothing(get_saved_model, new_lines, tmp_path, name):
    expected = fieldcast.predict(get_saved_model(name), new_lines)
    assert expected.groupby(["trait", "environment"])["predicted"].std().median() > 0
    shuffled = new_lines.sample(frac=1, axis=1, random_state=1).iloc[::-1]
    assert_same(fieldcast.predict(get_saved_model(name), shuffled.assign(unknown_marker=2)), expected)
    vcf = write_vcf(shuffled, tmp_path / "swapped.vcf", swapped=set(new_lines.columns[::2]))
    assert_same(fieldcast.predict(get_saved_model(name), vcf), expected)
    single_line = new_lines.loc[["new03"]]
    assert single_line.isna().any(axis=None)
    for lines in (single_line, write_vcf(single_line, tmp_path / "alone.vcf")):
        assert_same(fieldcast.predict(get_saved_model(name), lines), expected[expected["line"] == "new03"])


def test_one_line_in_letters_shows_one_allele_of_each_marker_and_still_fits(get_saved_model, new_lines):
    single_line = new_lines.loc[["new03"]]
    letters = single_line.map({0: "AA", 2: "GG"}.get).fillna("NN")
    assert_same(fieldcast.predict(get_saved_model(), letters), fieldcast.predict(get_saved_model(), single_line))


def test_names_may_be_in_a_column_of_a_filtered_table(get_saved_model, new_lines):
    in_column = new_lines.reset_index(names="line").iloc[[1, 5, 6]]
    assert_same(
        fieldcast.predict(get_saved_model(), in_column), fieldcast.predict(get_saved_model(), new_lines.iloc[[1, 5, 6]])
    )


@pytest.fixture(scope="module")
def hybrid_model(simulation):
    """A model whose training lines have heterozygous calls, and whose markers count the rarer allele."""
    dosages = simulation.genotypes.dosages.clip(0)
    dosages = np.where(dosages.mean(axis=0) > 1, 2 - dosages, dosages)
    dosages = (dosages + np.roll(dosages, 1, axis=0)) // 2
    genotypes = replace(simulation.genotypes, dosages=dosages)
    table = pd.DataFrame(dosages, genotypes.lines, genotypes.markers["marker"])
    return train_on_simulation(replace(simulation, genotypes=genotypes), "Ridge")[0], table


def test_a_line_without_a_dosage_of_two_is_not_taken_for_a_table_of_homozygotes(hybrid_model):
    model, table = hybrid_model
    line = pd.DataFrame([(table.mean() > 0.55).astype(int)], ["hybrid"])
    assert_same(fieldcast.predict(model, line), fieldcast.predict(model, line, coding="dosage"))
    homozygous = (table.iloc[::2] + table.iloc[1::2].to_numpy() > 1).astype(int)
    assert_same(fieldcast.predict(model, homozygous), fieldcast.predict(model, 2 * homozygous))


def test_a_reversed_table_of_zeros_and_ones_is_refused_too(hybrid_model):
    model, table = hybrid_model
    with pytest.raises(InputError, match="coded the other way round"):
        fieldcast.predict(model, (table == 0).astype(int))


def test_missing_calls_count_as_the_training_mean(get_saved_model, new_lines):
    means = fieldcast.load_model(get_saved_model()).reference.markers.table.set_index("marker")["mean"]
    assert new_lines[means.index].isna().any(axis=None)
    assert_same(
        fieldcast.predict(get_saved_model(), new_lines), fieldcast.predict(get_saved_model(), new_lines.fillna(means))
    )


@pytest.mark.parametrize("name", ["Auto", "GBLUP"])
def test_absent_markers_are_counted_and_lower_the_reliability(get_saved_model, new_genotypes, name):
    model, reliabilities = fieldcast.load_model(get_saved_model(name)), []
    in_model = model.reference.markers.table["marker"]
    for absent in (in_model[:0], in_model[::8], in_model[::3]):
        kept = ~new_genotypes.markers["marker"].isin(absent).to_numpy()
        subset = replace(new_genotypes, markers=new_genotypes.markers[kept], dosages=new_genotypes.dosages[:, kept])
        candidates = model.create_candidates(subset)
        assert candidates.counts["markers_absent"] == len(absent)
        assert candidates.counts["markers_used"] == len(in_model) - len(absent)
        reliabilities.append(model.predict(candidates)["reliability"].mean())
    assert reliabilities[0] > reliabilities[1] > reliabilities[2]


def test_a_marker_that_failed_in_every_line_counts_as_absent(get_saved_model, new_lines):
    failed = new_lines.copy()
    failed.iloc[:, :30] = np.nan
    assert_same(
        fieldcast.predict(get_saved_model(), failed), fieldcast.predict(get_saved_model(), new_lines.iloc[:, 30:])
    )


def test_a_line_with_too_few_calls_is_listed_and_left_out(get_saved_model, new_genotypes):
    dosages = new_genotypes.dosages.copy()
    dosages[2, 20:] = -1
    candidates = fieldcast.load_model(get_saved_model()).create_candidates(replace(new_genotypes, dosages=dosages))
    assert candidates.dropped.to_numpy().tolist() == [["new02", "over 50% of calls missing"]]
    assert "new02" not in candidates.lines.names


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda lines, path: lines.iloc[:, :40], r"calls for only \d+ of the model's \d+ markers, and 50% are needed"),
        (lambda lines, path: lines.add_prefix("chip_"), "only 0 of the model's.*'chip_M00001'"),
        (lambda lines, path: write_vcf(lines, path, alleles=("C", "T")), "cannot be reconciled.*C/T here and A/G"),
        (lambda lines, path: 2 - lines, "coded the other way round"),
        (lambda lines, path: 2 - lines.iloc[:1], "coded the other way round"),
        (lambda lines, path: (lines - 0.9) / 1.3, "centred and scaled, but the model was trained on"),
    ],
    ids=["few markers", "other names", "other strand", "reversed", "one line reversed", "scaled"],
)
def test_genotypes_that_do_not_fit_are_refused(get_saved_model, new_lines, tmp_path, corrupt, message):
    with pytest.raises(InputError, match=message):
        fieldcast.predict(get_saved_model(), corrupt(new_lines, tmp_path / "new.vcf"))


def test_no_single_line_that_is_coded_correctly_is_taken_for_reversed(get_saved_model, simulation):
    model, genotypes = fieldcast.load_model(get_saved_model()), simulation.genotypes
    unnamed = replace(genotypes, markers=genotypes.markers.assign(ref="", alt=""))
    for row, line in enumerate(genotypes.lines):
        single_line = replace(unnamed, lines=genotypes.lines[[row]], dosages=genotypes.dosages[[row]])
        assert model.create_candidates(single_line).lines.names.tolist() == [line]


def test_a_model_from_a_kinship_needs_a_kinship_with_its_lines(simulation, new_lines, tmp_path):
    lines, matrix = simulation.genotypes.lines, compute_kinship(simulation.genotypes)
    dataset = ingest(None, simulation.phenotypes, [Kinship(lines, matrix)])
    model, directory = train_model("Auto", dataset, dataset.traits, seed=1), tmp_path / "model"
    save_model(model, directory)
    kinship = pd.DataFrame(matrix, lines, lines)
    expected = model.predict(select_candidates(dataset, []))
    pd.testing.assert_frame_equal(fieldcast.predict(directory, kinship.iloc[::-1, ::-1]), expected, atol=1e-3)
    for invalid in (new_lines, kinship.iloc[5:, 5:], 2 * kinship):
        with pytest.raises(InputError, match="new lines need a kinship that includes them"):
            fieldcast.predict(directory, invalid)


def test_a_model_from_markers_takes_no_kinship(get_saved_model, simulation):
    with pytest.raises(InputError, match="trained on markers"):
        fieldcast.load_model(get_saved_model()).predict(Kinship(simulation.genotypes.lines, np.eye(60)))
