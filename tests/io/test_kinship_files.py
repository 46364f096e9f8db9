import gzip

import numpy as np
import pytest
from shared_data import shared

from fieldcast.errors import InputError
from fieldcast.io.kinship import list_kinship_files, read_kinship


@pytest.mark.parametrize(
    "text",
    [
        "line,007,1-2\n007,1.25,-0.5\n1-2,-0.5,2\n",
        ",1-2,007\n007,-0.5,1.25\n1-2,2,-0.5\n",
        "Kinship of 2024\n\nline;007;1-2\n007;1,25;−0,5\n1-2;−0,5;2\n",
        '"X007" "X1.2"\n"007" 1.25 -0.5\n"1-2" -0.5 2\n',
        "##Matrix_Type=Centered_IBS\n2\n007\t1.25\t-0.5\n1-2\t-0.5\t2\n",
        "line,007,1-2\n007,1.25\n1-2,-0.5,2\n",
        "line,007,1-2\n007,1.25,-0.5\n1-2,,2\n",
        "007 007 1.25\n1-2 007 -0.5\n1-2 1-2 2\n",
        ",Var1,Var2,value\n1,007,007,1.25\n2,1-2,007,-0.5\n3,007,1-2,-0.5\n4,1-2,1-2,2\n",
        "007,1.25,-5e-1\n1-2,-0.5,2\n",
        "line,007,1-2\n007,1.25,-0.5005\n1-2,-0.4995,2\n",
    ],
)
def test_layouts_give_the_same_matrix(text_file, text):
    kinship = read_kinship(text_file(text))
    assert list(kinship.lines) == ["007", "1-2"]
    np.testing.assert_allclose(kinship.matrix, [[1.25, -0.5], [-0.5, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("line,A,B\nA,1,0\n", "1 rows and 2 columns"),
        ("line,A,B\nA,1,0.2\nB,0.5,1\n", r"line 2 \('A'\), column 'B'.*symmetric"),
        ("line,A,B\nA,1,\nB,,1\n", r"line 2 \('A'\), column 'B': the value is missing"),
        ("A,A,1\nB,B,1\nC,C,1\nA,B,0.5\n", "row 'A', column 'C': the value is missing"),
        ("A,A,1\nA,B,0.2\nB,B,1\nA,B,0.5\n", "line 2.*another value for this pair"),
        ("line,A,B\nA,1,x\nB,0.5,1\n", r"line 2 \('A'\), column 'B': 'x' is not a number"),
        ("line,A,A\nA,1,1\nA,1,1\n", "line 3.*repeated"),
        ("line,A,C\nA,1,0\nB,0,1\n", "no column for 'B'"),
        ("1.5,0.5\n0.5,1.5\n", "no line names"),
    ],
)
def test_invalid_kinships_raise_an_error_with_the_cause(text_file, text, message):
    with pytest.raises(InputError, match=message):
        read_kinship(text_file(text))


@pytest.mark.parametrize(
    ("name", "line_count", "first_line", "second_entry"),
    [
        ("data/barley_s2met/kinship.csv.gz", 222, "06AB-08", 0.186154),
        ("formats/kinship/mdp_kinship_tassel.txt", 277, "33-16", 0.181608),
        ("data/wheat_tpe/TPE_3_2021_2022.RData", 112, "6933502", 0.130743),
        ("data/soybean/Soybean_4.RData", 59, "DS11-39134", 0.372736),
    ],
)
def test_public_kinships(name, line_count, first_line, second_entry):
    kinship = read_kinship(shared(name))
    assert (kinship.matrix.shape, kinship.lines[0]) == ((line_count, line_count), first_line)
    assert kinship.matrix[0, 1] == pytest.approx(second_entry, abs=1e-6)


MATRIX = np.array([[1.25, -0.5, 0.25], [-0.5, 2, 0.75], [0.25, 0.75, 1.5]])
TRIANGLE = MATRIX[np.tril_indices(3)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.rel", b"1.25\n-0.5\t2\n0.25\t0.75\t1.5\n"),
        ("g.rel", b"1.25 0 0\n-0.5 2 0\n0.25 0.75 1.5\n"),
        ("g.rel.bin", MATRIX.astype("<f8").tobytes()),
        ("g.rel.bin", MATRIX.astype("<f4").tobytes()),
        ("g.grm.bin", TRIANGLE.astype("<f4").tobytes()),
        ("g.grm.gz", gzip.compress(b"1 1 9 1.25\n2 1 9 -0.5\n2 2 9 2\n3 1 9 0.25\n3 2 9 0.75\n3 3 9 1.5\n")),
    ],
    ids=["triangle", "square0", "float64", "float32", "GCTA binary", "GCTA list"],
)
def test_plink_and_gcta_sets_are_named_by_their_id_file(tmp_path, name, content):
    path, id_file = tmp_path / name, tmp_path / f"{name[:5]}.id"
    path.write_bytes(content)
    id_file.write_text("#FID\tIID\n0\t007\n0\tB\n0\tC\n")
    kinship = read_kinship(path)
    assert list(kinship.lines) == ["007", "B", "C"]
    np.testing.assert_array_equal(kinship.matrix, MATRIX)
    assert list_kinship_files(path) == [path, id_file]
    id_file.write_text("A\nB\nC\nD\nE\n")
    with pytest.raises(InputError, match="for the 5 lines"):
        read_kinship(path)
