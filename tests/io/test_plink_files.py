import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from genotype_writers import simulate_calls, write_bed, write_ped, write_rows, write_vcf

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes


@pytest.mark.parametrize(
    ("ids", "setting", "expected"),
    [
        (["B10 B10", "PI 1001", "NAM 7"], None, ["B10", "PI_1001", "NAM_7"]),
        (["F1 a", "F1 b", "F2 c"], None, ["a", "b", "c"]),
        (["1 1", "1 2", "2 1"], None, ["1_1", "1_2", "2_1"]),
        (["PI 1001", "PI 1002", "NAM 7"], "FID_IID", ["PI_1001", "PI_1002", "NAM_7"]),
        (["P1 P1", "F1 a", "F1 b"], "IID", ["P1", "a", "b"]),
    ],
)
def test_line_names_follow_from_fid_and_iid(tmp_path, ids, setting, expected):
    path = write_bed(simulate_calls(line_count=3), tmp_path / "set.bed")
    write_rows(tmp_path / "set.fam", [[pair, "0 0 0 -9"] for pair in ids])
    assert list(read_genotypes(path, reading=ReaderOptions(plink_names=setting)).lines) == expected


def test_bim_and_fam_files_may_have_other_column_counts(tmp_path):
    calls = simulate_calls()
    path = write_bed(calls, tmp_path / "set.bed")
    write_rows(tmp_path / "set.fam", [[0, line, "0 0 0 1.5 2.5"] for line in calls.lines])
    write_rows(tmp_path / "set.bim", [row[:5] for row in calls.build_marker_rows("", "1 {m} {p} {a} {r}", "....")[1:]])
    genotypes = read_genotypes(path)
    assert (list(genotypes.lines), list(genotypes.markers["alt"])) == (calls.lines, calls.alts)
    assert genotypes.markers["position"][0] == 100


def test_a_negative_position_excludes_the_marker(tmp_path):
    path = write_ped(simulate_calls(marker_count=2), tmp_path / "set.ped")
    write_rows(tmp_path / "set.map", [[1, "a", 0, 100], [1, "b", 0, -200]])
    assert list(read_genotypes(path).markers["excluded"]) == ["", "negative position"]


def test_a_pgen_file_is_refused_with_the_conversion_command(tmp_path):
    (tmp_path / "set.pgen").write_bytes(b"\x6c\x1b\x10\0\0")
    with pytest.raises(InputError, match="plink2 --pfile NAME --make-bed"):
        read_genotypes(tmp_path / "set.pgen")


@pytest.mark.parametrize(
    ("program", "arguments", "suffix"),
    [
        ("plink1.9", "--make-bed", "bed"),
        ("plink1.9", "--recode", "ped"),
        ("plink1.9", "--recode AD", "raw"),
        ("plink1.9", "--recode transpose", "tped"),
        ("plink1.9", "--recode A-transpose", "traw"),
        ("plink1.9", "--recode vcf", "vcf"),
        ("plink2", "--make-bed", "bed"),
        ("plink2", "--export A include-alt", "raw"),
        ("plink2", "--export Av", "traw"),
        ("plink2", "--export ped", "ped"),
    ],
)
def test_files_that_plink_converts_from_vcf_have_the_same_calls(tmp_path, program, arguments, suffix):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    calls = replace(simulate_calls(line_count=5), lines=["B10", "Mo99", "PI_1001", "PI_1002", "NAM_7"])
    vcf_path = write_vcf(calls, tmp_path / "input.vcf")
    command = [program, "--vcf", vcf_path, *arguments.split(), "--memory", "700", "--out", tmp_path / "set"]
    subprocess.run(command, check=True, capture_output=True)

    genotypes = read_genotypes(tmp_path / f"set.{suffix}")

    assert (list(genotypes.lines), list(genotypes.markers["marker"])) == (calls.lines, calls.markers)
    counts_ref = (genotypes.markers["alt"] == calls.refs).to_numpy() & (calls.dosages >= 0)
    np.testing.assert_array_equal(genotypes.dosages, np.where(counts_ref, 2 - calls.dosages, calls.dosages))
