import pandas as pd
import pytest
import rdata
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.config.layout import LayoutOptions
from fieldcast.errors import InputError
from fieldcast.io.phenotypes import read_phenotypes

NAMES = ["007", "1E5", "1-2", "NA", "SD ANDES", "B73/Mo17", "Müller"]
trials = st.dictionaries(
    st.tuples(st.sampled_from(NAMES), st.sampled_from(["Ames", "Kiel"]), st.sampled_from("12")),
    st.tuples(*[st.integers(-900, 900).map(lambda number: number / 10)] * 2),
    min_size=2,
).map(
    lambda plots: pd.DataFrame(
        [(*key, *values) for key, values in plots.items()], columns=["line", "env", "rep", "height", "yield"]
    )
)


@settings(max_examples=15)
@given(trials, st.integers(0, 99), st.sampled_from([(",", "."), (";", ","), ("\t", ".")]))
def test_every_shape_and_order_gives_the_same_plots(tmp_path_factory, get_rows, trial, seed, marks):
    path = tmp_path_factory.mktemp("shapes") / "trial.csv"
    expected = trial.sort_values(["env", "line", "rep"]).to_numpy().tolist()
    observations = trial.melt(["line", "env", "rep"], var_name="trait")
    environments = observations.pivot(index=["line", "rep", "trait"], columns="env", values="value").reset_index()
    for table, shape in [(trial, None), (observations, None), (environments, "environments")]:
        table.sample(frac=1, random_state=seed).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
        phenotypes = read_phenotypes([path], layout=LayoutOptions(shape=shape))
        assert [row for row in get_rows(phenotypes, "line", "environment", "replicate") if None not in row] == expected


def test_observations_of_one_plot_share_a_row_and_repeats_are_kept(read_texts, get_rows):
    text = "plot,line,trait,value\n1,a,h,9\n2,a,h,3\n1,a,y,1\n2,a,y,2\n2,a,y,4\n1,a,colour,red"
    assert get_rows(read_texts(text), "line") == [["a", 3, 2], ["a", 9, 1], ["a", None, 4]]


def test_text_among_observations_is_an_error_with_its_location(get_error):
    text = "line,trait,value\na,h,1\na,y,2\nb,y,dead\nc,y,3"
    assert "line 4, column 'value': 'dead' is not a number" in get_error(text)
    assert "line 3: a value with no trait" in get_error("line,trait,value\na,h,1\na,,2")


def test_the_column_of_values_may_have_any_name(read_texts, get_error, get_rows):
    assert get_rows(read_texts("line,env,trait,BLUE\na,E,h,1\na,E,y,2"), "line") == [["a", 1, 2]]
    text = "line,env,trait,BLUE,SE\na,E,h,1,5\na,E,y,2,6"
    assert "layout.value_column to one of 'BLUE', 'SE'" in get_error(text)
    assert get_rows(read_texts(text, layout=LayoutOptions(value_column="BLUE")), "line") == [["a", 1, 2]]


def test_a_column_of_herbicide_traits_names_no_measurement(read_texts):
    assert list(read_texts("line,env,trait,yield\na,E,RR,1\nb,E,none,2").values) == ["yield"]


def test_numbered_environments_are_recognised(read_texts, get_rows):
    phenotypes = read_texts(",E1,E2\na,1,2\nb,3,", traits=["yield"])
    assert list(phenotypes.values) == ["yield"]
    assert get_rows(phenotypes, "environment", "line") == [
        ["E1", "a", 1],
        ["E1", "b", 3],
        ["E2", "a", 2],
        ["E2", "b", None],
    ]


def test_columns_with_years_could_be_either(read_texts, get_error):
    text = "line,Ames_2021,Ames_2022\na,1,2"
    assert "layout.shape" in get_error(text)
    assert read_texts(text, layout=LayoutOptions(trait="yield")).values.to_dict("list") == {"yield": [1, 2]}
    assert read_texts(text, layout=LayoutOptions(shape="traits")).values.shape == (1, 2)


def test_field_book_coordinates_are_no_environment(read_texts):
    text = "accession,trait,value,location\na,h,1,42.44 ; -76.46\nb,h,2,42.45 ; -76.47"
    assert set(read_texts(text).keys["environment"]) == {"field"}


def test_workbook_with_a_title_and_timestamps(tmp_path, get_rows):
    path = tmp_path / "trial.xlsx"
    content = [
        ["Variety", "trial"],
        [],
        ["line", "family", "rep", "y"],
        ["007", 13.0, 1, "3.5,2016-04-27 12:12:20-0500"],
        [8, 13, 2, 4.25, "lodged"],
    ]
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(content):
            sheet.write_row(number, 1, row)
    assert get_rows(read_phenotypes([path]), "line", "family") == [["007", "13", 3.5], ["8", "13", 4.25]]


def test_r_tables(tmp_path, get_rows):
    path = tmp_path / "trial.RData"
    table = pd.DataFrame({"GID": [100000.0, 7.0], "Family": [13.0, float("nan")], "y": [1.234, 1e-7]})
    rdata.write_rda(path, {"Pheno": table, "Map": table[["y"]]})
    assert get_rows(read_phenotypes([path]), "line", "family") == [["100000", "13", 1.234], ["7", "", 1e-7]]

    rdata.write_rda(path, {"a": table, "b": table.assign(y=[1, float("inf")])})
    with pytest.raises(InputError, match=r"'a', 'b' could each be the table to read\. Set layout\.r_object"):
        read_phenotypes([path])
    with pytest.raises(InputError, match="object 'b', row 2, column 'y': 'inf' is not a number"):
        read_phenotypes([path], layout=LayoutOptions(r_object="b"))
