import pytest

from fieldcast.config.layout import LayoutOptions
from fieldcast.io.phenotypes import read_phenotypes

FIRST_SEASON = "env,plot,line,y\nX,1,a,1\nX,2,b,2\nY,1,a,3"


@pytest.mark.parametrize(
    ("second_file", "expected"),
    [
        ("env,plot,line,y\nX,1,c,4\nX,2,a,5", ["X_file1", "X_file2", "Y"]),
        ("env,plot,line,h\nX,1,c,4\nX,2,a,5", ["X_file1", "X_file2", "Y"]),
        ("env,line,y\nX,c,4\nX,a,5", ["X_file1", "X_file2", "Y"]),
        ("env,year,plot_id,line,y\nX,2027,p1,c,4\nX,2027,p2,d,5", ["X", "X_file1", "Y"]),
        ("env,plot,line,h\nX,1,a,4\nX,2,b,5", ["X", "Y"]),
        ("env,plot,line,y\nX,3,a,4\nX,4,c,5", ["X", "Y"]),
        ("env,line,h\nX,a,4\nX,b,5", ["X", "Y"]),
    ],
)
def test_files_without_a_year_are_one_season_only_if_their_plots_agree(read_texts, second_file, expected):
    phenotypes = read_texts(FIRST_SEASON, second_file)
    assert sorted(set(phenotypes.keys["environment"])) == expected
    (notice,) = phenotypes.notes["notices"]
    assert ("separate seasons" if "X_file1" in expected else "one season of 'X'") in notice


def test_a_file_of_other_traits_joins_its_season(read_texts, get_rows):
    phenotypes = read_texts("plot,line,y\n1,a,1", "plot,line,y\n1,b,2", "plot,line,h\n1,b,3")
    assert get_rows(phenotypes, "environment") == [
        ["field_file1", 1, None],
        ["field_file2", 2, None],
        ["field_file2", None, 3],
    ]


def test_files_of_one_name_are_labelled_by_directory(tmp_path):
    paths = [tmp_path / directory / "book.csv" for directory in ("old", "new")]
    for path, line in zip(paths, "ab", strict=True):
        path.parent.mkdir()
        path.write_text(f"env,plot,line,y\nX,1,{line},1", encoding="utf-8")
    assert read_phenotypes(paths).keys["environment"].tolist() == ["X_new_book", "X_old_book"]


def test_a_setting_declares_files_to_be_one_season(read_texts):
    layout = LayoutOptions(environment_per_file=False)
    assert set(read_texts(FIRST_SEASON, "env,line,y\nX,a,5", layout=layout).keys["environment"]) == {"X", "Y"}
