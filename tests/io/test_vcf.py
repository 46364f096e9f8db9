import numpy as np
import pytest

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes


@pytest.fixture
def read_vcf(text_file):
    def read_records(*records, **reading):
        header = ["##fileformat=VCFv4.3", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT A B C"]
        text = "\n".join([*header, *records]).replace(" ", "\t")
        return read_genotypes(text_file(text, "calls.vcf"), reading=ReaderOptions(**reading))

    return read_records


def test_the_two_observed_alleles_are_used_and_a_third_excludes_the_marker(read_vcf):
    genotypes = read_vcf(
        "1 10 . A C,G . . . GT 0/0 0/2 2/2",
        "1 20 . A C,G . . . GT 1/1 2/1 ./0",
        "1 30 . A C,G . . . GT 0/1 2/2 ./.",
        "1 40 . a c . . . GT 1/1 1/1 1/1",
    )
    assert genotypes.markers[["marker", "ref", "alt", "excluded"]].to_numpy().tolist() == [
        ["1:10", "A", "G", ""],
        ["1:20", "C", "G", ""],
        ["1:30", "A", "C", "3 alleles seen (A, C, G)"],
        ["1:40", "A", "C", ""],
    ]
    assert genotypes.dosages.T.tolist() == [[0, 1, 2], [0, 1, -1], [1, 0, -1], [2, 2, 2]]


def test_mixed_ploidy_is_rescaled_to_the_commonest(read_vcf):
    integer = read_vcf("1 1 . A C . . . GT 0/0/0/1 0/1 0/1/1/1")
    fractional = read_vcf("1 1 . A C . . . GT 1 0/1 0/0/1", "1 2 . A C . . . GT 0/0 |0|1 .")
    assert (integer.ploidy, integer.dosages.dtype, integer.dosages.ravel().tolist()) == (4, np.int8, [1, 2, 3])
    np.testing.assert_allclose(fractional.dosages.T, [[2, 1, 2 / 3], [0, 1, np.nan]], rtol=1e-6)


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (None, [[0.25, 1, np.nan], [0, 1, np.nan], [2, 2, 0]]),
        ("GT", [[-1, -1, -1], [0, 1, -1], [2, 2, 0]]),
        ("DS", [[0.25, 1, np.nan], [0.5, 1, 1.5], [2, 2, 0]]),
    ],
)
def test_gt_is_preferred_unless_ds_is_requested(read_vcf, field, expected):
    genotypes = read_vcf(
        "1 1 . A C . . . DS 0.25 1 .",
        "1 2 . A C . . . GT:DS 0/0:0.5 0/1 ./.:1.5",
        "1 3 . A C . . . GT 1/1 1/1 0/0",
        vcf_field=field,
    )
    assert list(genotypes.markers["position"]) == [1, 2, 3]
    np.testing.assert_array_equal(genotypes.dosages.T, expected)


def test_filter_is_counted_and_applied_on_request(read_vcf):
    records = [f"1 {i} . A C . {text} . GT 0/0 0/1 1/1" for i, text in enumerate(["PASS", "q10", "."])]
    assert read_vcf(*records).notes["records_failing_filter"] == 1
    assert list(read_vcf(*records).markers["excluded"]) == ["", "", ""]
    assert list(read_vcf(*records, vcf_filter="pass").markers["excluded"]) == ["", "FILTER is q10", ""]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 1 m A C . . . GT:DP 0/0:1 0/x:3 1/1:2", r"line 3 \('m'\), column 'B': '0/x:3' is not a call"),
        ("1 1 m A C . . . GT 0/0 0/2 1/1", r"line 3 \('m'\): a call uses allele 2"),
        ("1 1 m A C . . . GT 0/0 0/1", "line 3.*ends before column 'C'"),
        ("1 1 m A C . . . DS 0 7 1", r"line 3 \('m'\), column 'B': 7 is out of range"),
        ("1 x m A C . . . GT 0/0 0/1 1/1", "line 3: POS is 'x'"),
        ("1 1 m A C . . . DP 3 4 5", "no record has GT or DS"),
    ],
)
def test_errors_give_the_location(read_vcf, record, message):
    with pytest.raises(InputError, match=message):
        read_vcf(record)


def test_haploid_ds_has_the_scale_of_gt(read_vcf):
    genotypes = read_vcf("1 1 . A C . . . GT:DS 0:0.25 1:1 1", "1 2 . A C . . . GT:DS 1:0.75 0/1:1 .", vcf_field="DS")
    np.testing.assert_array_equal(genotypes.dosages.T, [[0.5, 2, 2], [1.5, 1, np.nan]])
