import json

import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED, shared

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import is_missing
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes

EXPECTED_PATH = SHARED / "formats/expected.json"
EXPECTED = json.loads(EXPECTED_PATH.read_text()) if EXPECTED_PATH.exists() else {"expected.json": {"markers": 0}}
UNNAMED_FILE = "numeric/no_names_minus1_0_1.txt"


def convert_to_floats(genotypes):
    return np.where(is_missing(genotypes.dosages), np.nan, genotypes.dosages)


def count_kept(genotypes):
    dosages = np.ma.masked_invalid(convert_to_floats(genotypes))
    frequency = dosages.mean(axis=0).filled(0) / genotypes.ploidy
    common = np.minimum(frequency, 1 - frequency) >= 0.05 - 1e-9
    return (common & (dosages.count(axis=0) >= len(dosages) / 2) & (genotypes.markers["excluded"] == "")).sum()


@pytest.mark.parametrize("name", [n for n, counts in EXPECTED.items() if "markers" in counts and n != UNNAMED_FILE])
def test_counts_match_the_reference_counts(name):
    genotypes, expected = read_genotypes(shared(f"formats/{name}")), EXPECTED[name]
    dosages = convert_to_floats(genotypes)
    excluded = (genotypes.markers["excluded"] != "").to_numpy()

    assert dosages.shape == (expected["samples"], expected["markers"])
    assert np.isnan(dosages).sum() == expected["missing"]
    assert excluded.sum() == expected.get("markers_with_3plus_alleles_seen", 0)
    assert count_kept(genotypes) == expected.get("kept_without_those", expected["kept"])
    # A dosage cannot show a heterozygote that lacks the counted allele, which needs a third allele.
    heterozygous = ((dosages > 0) & (dosages < genotypes.ploidy)).sum()
    assert heterozygous <= expected["het"] <= heterozygous + (dosages[:, excluded] == 0).sum()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (f"formats/{UNNAMED_FILE}", "has no names"),
        ("formats/vcf/cassava_transposed_vcf.txt", "transposed VCF"),
        ("data/wheat_tpe/TPE_3_2022_2023.RData", "--kinship"),
        ("data/barley_s2met/kinship.csv.gz", "--kinship"),
    ],
)
def test_files_without_usable_genotypes_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_genotypes(shared(name))


def test_dosages_on_request_fill_the_calls_that_gt_lacks():
    name = "vcf/cassava_gt_ds.vcf"
    genotypes = read_genotypes(shared(f"formats/{name}"), reading=ReaderOptions(vcf_field="DS"))
    assert is_missing(genotypes.dosages).sum() == EXPECTED[name]["using_DS_missing"]
    assert count_kept(genotypes) == EXPECTED[name]["using_DS_kept"]


def test_hexaploid_dosages_agree_with_their_calls():
    path = shared("formats/vcf/hexaploid_gt_ds.vcf")
    from_gt, from_ds = read_genotypes(path), read_genotypes(path, reading=ReaderOptions(vcf_field="DS"))
    called = ~is_missing(from_gt.dosages)
    assert from_gt.ploidy == from_ds.ploidy == 6
    np.testing.assert_array_equal(from_gt.dosages[called], from_ds.dosages[called])


def test_plinks_three_formats_agree():
    bed, ped, raw = (
        read_genotypes(shared(f"formats/plink/{name}"))
        for name in ("rice44k.bed", "derived_rice800.ped", "derived_rice800.raw")
    )
    expected = convert_to_floats(bed)[:, :800]
    for other in (ped, raw):
        same_allele = other.markers["alt"].to_numpy() == bed.markers["alt"].to_numpy()[:800]
        assert list(other.markers["marker"]) == list(bed.markers["marker"][:800])
        np.testing.assert_array_equal(
            np.where(same_allele, convert_to_floats(other), 2 - convert_to_floats(other)), expected
        )


def test_scaled_markers_load_as_they_are_from_r_and_from_csv(tmp_path):
    from_r = read_genotypes(shared("data/soybean/Soybean_4.RData"))
    pd.DataFrame(from_r.dosages, from_r.lines, from_r.markers["marker"]).to_csv(tmp_path / "scaled.csv")
    from_csv = read_genotypes(tmp_path / "scaled.csv")

    assert from_r.scaled and from_csv.scaled
    np.testing.assert_allclose(from_r.dosages.std(axis=0, ddof=1), 1, atol=1e-4)
    np.testing.assert_array_equal(from_csv.dosages, from_r.dosages)
