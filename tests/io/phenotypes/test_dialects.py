import pytest


@pytest.mark.parametrize("header", ["FID IID y", "#FID\tIID\ty", "#IID SEX y"])
def test_minus_nine_is_missing_in_plink_files(read_texts, get_rows, header):
    rows = ["a 1 -9", "b 2 -8.5", "c 1 -9.0"] if "SEX" in header else ["0 a -9", "0 b -8.5", "0 c -9.0"]
    phenotypes = read_texts("\n".join([header, *rows]).replace(" ", "\t"))
    assert get_rows(phenotypes, "line") == [["a", None], ["b", -8.5], ["c", None]]


def test_minus_nine_is_a_value_in_other_files(read_texts):
    assert read_texts("line,y\na,-9\nb,2").values["y"].tolist() == [-9, 2]


def test_flapjack_experiments_are_environments(read_texts, get_rows):
    phenotypes = read_texts("# fjFile = PHENOTYPE\n\ty\ty\th\tawns\n\tA\tB\tA\tA\n11\t1\t2\t3\tlong\n12\t4\t\t6\tnone")
    assert get_rows(phenotypes, "environment", "line", "source_row") == [
        ["A", "11", "4", 1, 3],
        ["A", "12", "5", 4, 6],
        ["B", "11", "4", 2, None],
        ["B", "12", "5", None, None],
    ]


def test_flapjack_without_experiments(read_texts, get_rows):
    assert get_rows(read_texts("# fjFile = PHENOTYPE\n\ty\th\n11\t1\t2\n12\t3\t4"), "line") == [
        ["11", 1, 2],
        ["12", 3, 4],
    ]


def test_tassel(read_texts, get_rows):
    assert get_rows(read_texts("<Trait>\th\ty\t\n33-16\t-999\t2\n811\t-300\t-999"), "line") == [
        ["33-16", None, 2],
        ["811", -300, None],
    ]
    typed = "<Phenotype>\ntaxa\tfactor\tdata\tcovariate\nInbr\tlocation\th\tQ1\na\tA\t1\t0.2\nb\tA\t2\t0.3"
    assert get_rows(read_texts(typed), "line", "environment") == [["a", "A", 1], ["b", "A", 2]]
