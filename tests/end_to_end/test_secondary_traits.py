import pandas as pd
from manual import run_fieldcast


def test_a_secondary_trait_is_read_beside_the_named_one_and_not_ranked(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_fieldcast("init")
    files = ["--genotypes", "simulated_markers.csv", "--phenotypes", "simulated_phenotypes.csv"]
    run_fieldcast("predict", *files, "--trait", "yield", "--set", "secondary_traits=height", "--output", "results")
    for name in ("predictions", "ranking", "accuracy"):
        assert set(pd.read_csv(f"results/predict/{name}.csv")["trait"]) == {"yield"}
    correlations = pd.read_csv("results/predict/trait_correlations.csv")
    assert correlations[["trait", "other_trait"]].to_numpy().tolist() == [["yield", "height"]]
