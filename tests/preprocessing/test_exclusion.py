import numpy as np
import pytest

from fieldcast.config.exclude import ExcludeOptions, ScreeningOptions
from fieldcast.errors import InputError
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.preprocessing.exclusion import prepare_records

TABLE = "line,env,trial,plot,yield\na,N,A,1,5\nb,N,A,2,6\na,N,B,1,7\nc,N,B,3,\na,S:1,A,1,4\nb,S:1,A,4,3\n"


@pytest.fixture
def prepare(tmp_path):
    (tmp_path / "plots.csv").write_text(TABLE)
    plots = read_phenotypes([tmp_path / "plots.csv"])
    return lambda screening=None, **exclude: prepare_records(
        plots, ExcludeOptions(**exclude), ScreeningOptions(**screening or {})
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"environments": "S:1"}, [5, 6, 7]),
        ({"trials": "A"}, [7]),
        ({"trials": "S:1:A,B"}, [5, 6]),
        ({"plots": 2}, [3, 4, 5, 7]),
        ({"plots": "S:1:1,N:B:1"}, [3, 5, 6]),
        ({"plots": "plots.csv:2"}, [3, 4, 6, 7]),
    ],
)
def test_named_records_lose_their_values(prepare, settings, expected):
    assert np.sort(prepare(**settings).values["yield"].dropna()).tolist() == expected


def test_exclusions_are_counted(prepare):
    notes = prepare(environments="N", trials="B").notes
    assert [(item["name"], item["rows"]) for item in notes["excluded"]] == [("N", 3), ("B", 1)]
    assert "left out 3 of 5 rows" in notes["notices"][-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"environments": "n"}, "exclude.environments names 'n'.*Did you mean 'N'"),
        ({"trials": "S:1:B"}, "exclude.trials names 'S:1:B', which is no trial"),
        ({"plots": "9"}, "exclude.plots names '9', which is no plot.*'N:A:1'"),
        ({"plots": "N:1"}, "matches 2 plots"),
        ({"trials": "A,B"}, "every phenotype"),
        ({"screening": {"keep_extremes": "yeild"}}, "screening.keep_extremes names 'yeild'"),
        ({"screening": {"accept_scales": "height"}}, "screening.accept_scales names 'height'"),
    ],
)
def test_an_unknown_or_ambiguous_name_is_an_error(prepare, settings, message):
    with pytest.raises(InputError, match=message):
        prepare(**settings)
