"""Every pipeline with a pedigree alone, with single-step, and with hybrids."""

from itertools import product

import pandas as pd
import pytest
from end_to_end.support import run_pipeline_successfully
from simulated_pedigree import simulate_programme

OPTIONS = {"phenotypes": "field.csv", "output": "out", "jobs": 1}
DESIGN = {"design.plots": 20, "design.environments": "north,south"}
SPARSE_TESTING = {"sparse_testing.partitions": 1, "sparse_testing.test_fractions": 0.3}


def write_inputs(programme, genotyped_names):
    """Write the markers of `genotyped_names`, the parents, and the phenotypes of three in four progeny."""
    genotypes, rows = programme.select_genotypes(genotyped_names), programme.parents.rows
    pd.DataFrame(genotypes.dosages, genotypes.lines, genotypes.markers["marker"]).to_csv(
        "calls.csv", index_label="line"
    )
    rows.to_csv("parents.csv", index=False)
    phenotypes = programme.draw_phenotypes(rows["line"].drop(rows.index[::4]))
    phenotypes.keys[["line", "environment"]].join(phenotypes.values).to_csv("field.csv", index=False)


def read_lines(path):
    return set(pd.read_csv(path)["line"])


@pytest.mark.parametrize("genotypes", [{}, {"genotypes": "calls.csv"}], ids=["pedigree alone", "single-step"])
def test_a_pedigree_serves_every_pipeline(genotypes):
    programme = simulate_programme([(0, 1), (2, 3), (1, 2)], 16, is_inbred=True)
    progeny = programme.parents.rows["line"]
    write_inputs(programme, progeny[::3])
    settings = OPTIONS | genotypes | {"pedigree": "parents.csv"}
    run_pipeline_successfully("predict", settings)
    assert read_lines("out/predict/ranking.csv") == set(programme.genotypes.lines)
    run_pipeline_successfully("design", settings | DESIGN)
    assert read_lines("out/design/plan.csv") <= set(progeny)
    run_pipeline_successfully("mismatch", settings | {"models": "Auto"})
    assert set(pd.read_csv("out/mismatch/predictions.csv")["family"]) == {"P00 x P01", "P01 x P02", "P02 x P03"}
    run_pipeline_successfully("sparse_testing", settings | SPARSE_TESTING)
    assert read_lines("out/sparse_testing/predictions.csv") - set(progeny[::3])


def test_hybrids_serve_predict_design_cross_and_a_saved_model():
    programme = simulate_programme(list(product(range(8), range(8, 15))), 1, is_hybrid=True)
    parents, hybrids = programme.genotypes.lines[:15], set(programme.parents.rows["line"])
    write_inputs(programme, parents)
    settings = OPTIONS | {"genotypes": "calls.csv", "hybrids": "parents.csv"}
    assert "with one tested parent" in run_pipeline_successfully("predict", settings).output
    assert read_lines("out/predict/ranking.csv") == hybrids
    run_pipeline_successfully("design", settings | DESIGN)
    assert read_lines("out/design/plan.csv") <= hybrids
    run_pipeline_successfully("cross", settings)
    assert set(pd.read_csv("out/cross/crosses.csv")["female"]) <= set(parents)
    run_pipeline_successfully("predict", {"from_model": "out/predict/model", "hybrids": "parents.csv", "output": "new"})
    trained, saved = (pd.read_csv(f"{output}/predict/combining_ability.csv") for output in ("out", "new"))
    assert set(trained["parent"]) == set(parents)
    pd.testing.assert_frame_equal(saved, trained, atol=1e-3)
