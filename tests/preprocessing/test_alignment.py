from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from genotype_writers import (
    LETTERS,
    simulate_calls,
    write_dartag,
    write_dartag_doses,
    write_line_table,
    write_rows,
    write_vcf,
)

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.markers import Markers
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes
from fieldcast.preprocessing.alignment import align, match_alleles

VCF_HEADER = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


@pytest.fixture
def read_calls(tmp_path):
    def write_and_read(calls, write, reading=None, **options):
        return read_genotypes(write(calls, tmp_path / "calls.txt", **options), reading=ReaderOptions(**reading or {}))

    return write_and_read


@pytest.fixture
def cross():
    """Calls with frequencies near one half, which cannot reveal the counted allele."""
    return simulate_calls(line_count=100, marker_count=60)


@pytest.fixture
def panel(cross):
    """Calls with frequencies that differ between markers."""
    random = np.random.default_rng(0)
    return replace(cross, dosages=random.binomial(2, random.uniform(0.1, 0.9, 60), (100, 60)))


def create_version_1_markers(genotypes):
    markers = Markers.from_genotypes(genotypes)
    return replace(markers, table=markers.table.drop(columns="counted_allele"))


def test_alleles_match_in_either_order_and_an_empty_one_matches_any():
    source = pd.DataFrame([["a", "g"], ["G", "A"], ["G", ""], ["A", "T"], ["", ""]], columns=["ref", "alt"])
    match = match_alleles(source.assign(ref="A", alt="G"), source)
    assert match.named.tolist() == [True, True, True, True, False]
    assert match.swapped.tolist() == [False, True, True, False, False]
    assert match.incompatible.tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("write_training", "write_new"),
    [(write_vcf, write_dartag_doses), (write_dartag_doses, write_vcf), (write_dartag, write_dartag_doses)],
)
def test_dart_reports_and_vcf_count_the_same_allele(read_calls, cross, write_training, write_new):
    aligned = align(read_calls(cross, write_new), Markers.from_genotypes(read_calls(cross, write_training)))
    np.testing.assert_array_equal(aligned.markers.dosages, cross.dosages)


def test_an_unknown_counted_allele_needs_frequencies_or_a_setting(read_calls, cross, panel):
    trained = Markers.from_genotypes(read_calls(cross, write_vcf))
    with pytest.raises(InputError, match=r"which allele the dosages count.*reading\.counted_allele"):
        align(read_calls(cross, write_line_table, templates="210-"), trained)
    asserted = read_calls(cross, write_line_table, {"counted_allele": "ref"}, templates="210-")
    np.testing.assert_array_equal(align(asserted, trained).markers.dosages, cross.dosages)

    trained = Markers.from_genotypes(read_calls(panel, write_vcf))
    np.testing.assert_array_equal(align(read_calls(panel, write_line_table), trained).markers.dosages, panel.dosages)
    with pytest.raises(InputError, match="coded the other way round"):
        align(read_calls(panel, write_line_table, templates="210-"), trained)


def test_the_setting_also_applies_when_only_the_model_lacks_alleles(read_calls, cross):
    training = read_calls(cross, write_line_table, templates="210-")
    with pytest.raises(InputError, match="which allele the dosages count"):
        align(read_calls(cross, write_vcf), Markers.from_genotypes(training))
    aligned = align(read_calls(cross, write_vcf, {"counted_allele": "ref"}), Markers.from_genotypes(training))
    np.testing.assert_array_equal(aligned.markers.dosages, training.dosages)


def test_a_separate_export_of_major_alleles_is_refused(read_calls, cross):
    def export_lines(rows):
        dosages = cross.dosages[rows].clip(0)
        calls = replace(cross, lines=cross.lines[rows], dosages=np.where(dosages.mean(0) < 1, 2 - dosages, dosages))
        return read_calls(calls, write_line_table, corner="<Marker>", templates=("0", "0.5", "1", "NA"))

    training = export_lines(slice(90))
    assert align(training, Markers.from_genotypes(training)).usable.all()
    with pytest.raises(InputError, match="coded by their frequency in this file"):
        align(export_lines(slice(90, None)), Markers.from_genotypes(training))


def test_a_version_1_model_gets_dose_reports_as_it_was_trained_on_them(read_calls, cross):
    as_written = read_calls(cross, write_line_table, templates="210-")
    doses = read_calls(cross, write_dartag_doses)
    aligned = align(doses, create_version_1_markers(as_written))
    np.testing.assert_array_equal(aligned.markers.dosages, as_written.dosages)
    with pytest.raises(InputError, match="Train it again"):
        align(read_calls(cross, write_dartag), create_version_1_markers(as_written))


def test_a_version_1_model_gets_1_2_coding_as_it_was_trained_on_it(read_calls, panel):
    as_written = read_calls(panel, write_line_table, {"coding": "dosage"}, templates="112-")
    new = read_calls(panel, write_line_table, templates="112-")
    np.testing.assert_array_equal(align(new, create_version_1_markers(as_written)).markers.dosages, as_written.dosages)
    np.testing.assert_array_equal(align(new, Markers.from_genotypes(new)).markers.dosages, new.dosages)


@pytest.mark.parametrize("others", [[], ["1/1"], ["0/0", "1/2"], ["0/1"]])
@pytest.mark.parametrize(("call", "expected"), [("2/2", 2), ("1/2", 1), ("1/1", 0)])
def test_other_lines_do_not_change_a_multiallelic_call(tmp_path, call, expected, others):
    def read_record(calls):
        names = [f"L{index}" for index in range(len(calls))]
        rows = [[*VCF_HEADER, *names], [1, 1, "m", "A", "G,T", ".", ".", ".", "GT", *calls]]
        rows += [[1, i, f"m{i}", "A", "C", ".", ".", ".", "GT", *["0/1"] * len(calls)] for i in range(2, 70)]
        return read_genotypes(write_rows(tmp_path / "calls.vcf", rows))

    aligned = align(read_record([call, *others]), Markers.from_genotypes(read_record(["1/1", "2/2"])))
    assert aligned.usable.all()
    assert aligned.markers.dosages[0, 0] == expected
    assert list(aligned.markers.dosages[1:, 0] < 0) == ["0" in other for other in others]


def test_a_line_in_letters_has_the_same_dosages_alone(read_calls, panel):
    trained = Markers.from_genotypes(read_calls(panel, write_vcf))
    single = replace(panel, lines=panel.lines[5:6], dosages=panel.dosages[5:6])
    aligned = align(read_calls(single, write_line_table, templates=LETTERS), trained)
    np.testing.assert_array_equal(aligned.markers.dosages, single.dosages)
