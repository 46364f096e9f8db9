import pytest

from fieldcast.config.columns import PhenotypeFile
from fieldcast.config.layout import LayoutOptions
from fieldcast.errors import InputError
from fieldcast.io.phenotypes import read_phenotypes


def test_only_environments_that_recur_take_their_year(write_file, get_rows):
    first, second = write_file("line,env,y\na,X,1\na,Y,2", "a.csv"), write_file("line,env,Y\na,X,3", "b.csv")
    phenotypes = read_phenotypes(
        [PhenotypeFile(path=first, year=2021), PhenotypeFile(path=second, year=2022, region="N")]
    )
    assert get_rows(phenotypes, "environment", "year", "region", "source") == [
        ["X_2021", "2021", "", str(first), 1],
        ["X_2022", "2022", "N", str(second), 3],
        ["Y", "2021", "", str(first), 2],
    ]
    assert phenotypes.notes["environments_split_by_year"] == {"X": ["X_2021", "X_2022"]}


def test_a_given_year_must_agree_with_the_column(write_file):
    with pytest.raises(InputError, match="line 2: the year is '2020', but the settings"):
        read_phenotypes([PhenotypeFile(path=write_file("line,year,y\na,2020,1"), year=2021)])


def test_a_file_named_twice_is_an_error(write_file):
    with pytest.raises(InputError, match="named twice"):
        read_phenotypes([write_file("line,y\na,1")] * 2)


def test_a_file_of_families_labels_tested_and_untested_lines(read_texts, get_rows):
    phenotypes = read_texts("line,env,year,y\na,X,2021,1\nb,X,2021,2", "line,family\na,13.0\nc,14.0\nb,NA")
    assert {tuple(row) for row in get_rows(phenotypes, "line", "family", "environment", "year")} == {
        ("a", "13", "X", "2021", 1),
        ("a", "13", "X", "2021", None),
        ("b", "", "X", "2021", 2),
        ("b", "", "X", "2021", None),
        ("c", "14", "X", "2021", None),
    }


def test_conflicts_give_both_locations(get_error):
    message = get_error("line,family,y\na,F,1", "line,family\nb,F\na,G")
    assert "file2.csv, line 3: the line 'a' has the family 'G' here, but 'F' in " in message
    assert "file1.csv, line 2" in message
    assert "the environment 'X' has the region 'S'" in get_error("line,env,region,y\na,X,N,1\nb,X,S,2")
    assert "line 4: no year" in get_error("line,env,year,y\na,X,2021,1\na,X,2022,2\na,X,,3")


def test_letter_case_takes_the_most_frequent_spelling(read_texts):
    phenotypes = read_texts("line,env,family,y\nMo17,Ames,f1,1\nMO17,Bonn,F1,2\nMo17,Kiel,F1,3\nb,Ames,,4\nc,AMES,,5")
    assert set(phenotypes.keys["line"]) == {"Mo17", "b", "c"}
    assert phenotypes.notes["merged_spellings"] == {
        "line": {"Mo17": ["MO17", "Mo17"]},
        "environment": {"Ames": ["AMES", "Ames"]},
        "family": {"F1": ["F1", "f1"]},
    }


@pytest.mark.parametrize("text", ["line,y\nAb,1\nAB,2", "line,env,family,y\nAb,X,F,1\nAB,Y,G,2"])
def test_lines_in_one_replicate_or_in_two_families_stay_distinct(read_texts, text):
    phenotypes = read_texts(text)
    assert set(phenotypes.keys["line"]) == {"AB", "Ab"}
    assert phenotypes.notes["lines_kept_apart"] == [["AB", "Ab"]]


def test_files_without_environments_are_not_averaged_by_default(read_texts, get_error):
    texts = "line,y\na,1", "line,y\na,2"
    assert "layout.environment_per_file" in get_error(*texts)
    for per_file, expected in [(True, ["file1", "file2"]), (False, ["field", "field"])]:
        assert (
            read_texts(*texts, layout=LayoutOptions(environment_per_file=per_file)).keys["environment"].tolist()
            == expected
        )


def test_a_named_trait_may_be_in_one_file_only(read_texts):
    phenotypes = read_texts("line,h\na,1", "line,y\na,2", traits=["y"])
    assert phenotypes.values["y"].dropna().tolist() == [2]
    assert set(phenotypes.keys["environment"]) == {"field"}
