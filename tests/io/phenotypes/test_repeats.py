import pytest

from fieldcast.config.layout import LayoutOptions

MAY_1, MAY_20, MAY_21 = "2025-05-01 09:00", "2025-05-20 10:00", "2025-05-21 08:00"
SERIES = [
    ("1,a", MAY_20, 9),
    ("1,a", MAY_1, 1),
    ("2,b", MAY_1, 2),
    ("2,b", MAY_21, 8),
    ("3,c", MAY_1, 3),
    ("4,d", MAY_21, 7),
    ("5,e", MAY_1, 1),
    ("5,e", MAY_21, 6),
]


@pytest.mark.parametrize(("columns", "trait"), [("timestamp,h", ""), ("date,trait,value", "h,")])
def test_a_time_series_keeps_its_last_round(read_texts, columns, trait):
    text = "\n".join([f"plot_id,line,{columns}", *(f"{plot},{date},{trait}{value}" for plot, date, value in SERIES)])
    phenotypes = read_texts(text)
    values = phenotypes.values["h"].set_axis(phenotypes.keys["line"]).dropna()
    assert list(values.items()) == [("a", 9), ("b", 8), ("d", 7), ("e", 6)]
    assert "4 earlier values were left out" in phenotypes.notes["notices"][0]
    by_date = read_texts(text, layout=LayoutOptions(conditions=columns.split(",")[0]))
    assert by_date.values["h"].count() == len(SERIES)
    assert set(by_date.keys["environment"]) == {f"field_2025-05-{day}" for day in ("01", "20", "21")}


def test_a_correction_replaces_only_its_own_plot(read_texts):
    phenotypes = read_texts(f"plot,line,date,h\n1,a,{MAY_1},99\n2,b,{MAY_1},2\n3,c,{MAY_1},3\n1,a,{MAY_20},1")
    assert phenotypes.values["h"].dropna().tolist() == [1, 2, 3]


def test_replicates_scored_on_different_days_are_kept(read_texts):
    phenotypes = read_texts(f"rep,line,date,h\n1,a,{MAY_1},1\n2,a,{MAY_20},2")
    assert (phenotypes.values["h"].tolist(), phenotypes.notes["notices"]) == ([1, 2], [])


def test_dates_need_an_order_and_plots(read_texts, get_error):
    assert read_texts("plot,line,date,h\n1,a,2.6.2025,5\n1,a,30.5.2025,4").values["h"].dropna().tolist() == [5]
    assert "is ambiguous" in get_error("plot,line,date,h\n1,a,2/6/2025,5\n1,a,3/5/2025,4")
    assert "Add a column of plots" in get_error(f"line,date,h\na,{MAY_1},1\na,{MAY_20},2")


@pytest.mark.parametrize(
    "texts",
    [
        ["plot_id,line,y\np1,a,1\np1,a,2"],
        ["plot_id,line,y\np1,a,1\np1,b,2"],
        ["plot_id,line,trait,value\np1,a,y,1\np1,a,y,2"],
        ["env,plot,line,y\nX,p1,a,1", "env,plot,line,y\nX,p1,a,2"],
    ],
)
def test_two_values_for_one_plot_are_an_error(get_error, texts):
    message = get_error(*texts)
    assert "the plot 'p1' has 'y' 2 for" in message
    assert "file1.csv, line 2" in message


def test_plants_and_other_environments_may_share_a_plot_id(read_texts):
    assert read_texts("plot_id,plant,line,y\np1,1,a,1\np1,2,a,2").values["y"].tolist() == [1, 2]
    assert read_texts("plot_id,env,line,y\np1,X,a,1\np1,Y,b,2").values["y"].tolist() == [1, 2]


def test_a_value_in_two_files_counts_once(read_texts):
    phenotypes = read_texts("env,plot_id,line,y\nX,p1,a,1", "env,plot_id,line,y,h\nX,p1,a,1,5")
    assert phenotypes.values.count().to_dict() == {"y": 1, "h": 1}
    assert "counted once" in phenotypes.notes["notices"][-1]


def test_spellings_of_one_environment_are_one_plot(read_texts):
    text = f"env,plot,line,date,h\nAmes,1,a,{MAY_1},1\nAMES,1,a,{MAY_20},2\nAmes.,1,A,{MAY_21},3"
    assert read_texts(text).values["h"].dropna().tolist() == [3]
