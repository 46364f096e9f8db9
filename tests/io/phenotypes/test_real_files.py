import pandas as pd
import pytest
from shared_data import shared

from fieldcast.config.columns import ColumnOptions, PhenotypeFile
from fieldcast.io.phenotypes import read_phenotypes


@pytest.mark.parametrize(
    ("name", "columns", "row_count", "line_count", "environment_count", "trait_count"),
    [
        ("formats/phenotypes/breedbase_spreadsheet.xlsx", {}, 15, 5, 1, 4),
        ("formats/phenotypes/cassavabase_2021-12-05.csv", {}, 2000, 1272, 9, 63),
        ("formats/phenotypes/fieldbook_database_export.csv", {}, 30, 3, 1, 2),
        ("formats/phenotypes/g2f_plots.csv", {}, 2232, 784, 5, 10),
        ("formats/phenotypes/t3_wheat_brapi_3000.csv", {}, 3000, 714, 11, 1),
        ("formats/phenotypes/t3_wheat_long.csv", {}, 3143, 272, 291, 1),
        ("formats/hapmap/mdp_traits.txt", {}, 301, 301, 1, 3),
        ("formats/hapmap/mdp_traits_gapit.txt", {}, 301, 301, 1, 3),
        ("formats/hapmap/mdp_phenotype.txt", {}, 563, 284, 2, 3),
        ("formats/numeric/potato_phenotypes.csv", {}, 5969, 336, 43, 1),
        ("formats/plink/rice44k_phenotypes.csv", {"line": "PlinkIDs"}, 374, 374, 1, 27),
        ("data/soybean/Soybean_3.RData", {"environment": "Loc"}, 629, 70, 14, 6),
    ],
)
def test_counts(name, columns, row_count, line_count, environment_count, trait_count):
    phenotypes = read_phenotypes([shared(name)], ColumnOptions(**columns))
    assert phenotypes.notes["files"][0]["rows"] == row_count
    assert phenotypes.keys[["line", "environment"]].nunique().tolist() == [line_count, environment_count]
    assert phenotypes.values.shape[1] == trait_count


@pytest.mark.parametrize("name", ["soynam", "barley_s2met", "maize_drops", "maize_nam_1000", "wheat_599"])
def test_values_stay_with_their_lines(name):
    path = shared(f"data/{name}/phenotypes.csv.gz")
    expected = pd.read_csv(path, dtype={"line": str}).drop(columns=["family", "year", "region"], errors="ignore")
    phenotypes = read_phenotypes([path])
    actual = phenotypes.keys[["line", "environment"]].join(phenotypes.values)
    pd.testing.assert_frame_equal(*(table.groupby(["line", "environment"]).mean() for table in (actual, expected)))


def test_wheat_sites_recur_in_two_years():
    files = [
        PhenotypeFile(path=shared(f"data/wheat_tpe/TPE_3_{year - 1}_{year}.RData"), year=year) for year in (2022, 2023)
    ]
    keys = read_phenotypes(files).keys
    assert set(keys["region"]) == {"3", "Obregon"}
    assert {"B2IR_2022", "B2IR_2023", "BDRT", "Pune"} < set(keys["environment"])
