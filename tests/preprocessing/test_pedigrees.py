from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated_pedigree import create_parent_table, simulate_programme

from benchmarks.in_memory import run_ingestion
from fieldcast.cache import ComputationCache
from fieldcast.covariance.populations import relate_lines
from fieldcast.errors import InputError
from fieldcast.preprocessing.pedigrees import Parentage, assign_families, merge_parent_tables
from fieldcast.preprocessing.population import assemble_lines
from fieldcast.preprocessing.relatives import add_relatives

CROSSES = [(0, 1), (2, 3), (4, 5), (0, 6), (7, 8), (9, 2)]


def assemble(rows, **settings):
    return add_relatives(assemble_lines(None, []), None, Parentage(create_parent_table(rows), **settings), {})[0]


def compute_numerator(rows, **settings):
    assembled = assemble(rows, **settings)
    lines = relate_lines(assembled.lines, None, None, assembled.pedigree).select()
    return pd.DataFrame(lines.compute_relationship(lines, ComputationCache()), lines.names, lines.names)


def test_the_numerator_matrix_equals_the_textbook_example_in_any_row_order():
    # Mrode (2014), Linear Models for the Prediction of Animal Breeding Values, example 2.1.
    rows = [("3", "1", "2"), ("4", "1", ""), ("5", "4", "3"), ("6", "5", "2")]
    matrix = compute_numerator(rows[::-1])
    np.testing.assert_allclose(matrix["6"], [0.25, 0.625, 0.5625, 0.3125, 0.6875, 1.125])
    pd.testing.assert_frame_equal(matrix, compute_numerator(rows))


@pytest.mark.parametrize("ploidy", [2, 4])
def test_inbred_sibs_segregate_whether_or_not_their_f1_has_a_row(ploidy):
    direct = compute_numerator([("a", "P", "Q"), ("b", "P", "Q")], is_inbred=True, ploidy=ploidy)
    selfed = compute_numerator([("F1", "P", "Q"), ("a", "F1", "F1"), ("b", "F1", "F1")], is_inbred=True, ploidy=ploidy)
    np.testing.assert_allclose(direct.loc["a", ["a", "b", "P"]], [ploidy, ploidy / 2, ploidy / 2])
    if ploidy == 2:
        np.testing.assert_allclose(selfed.loc[direct.index, direct.columns], direct, atol=1e-3)
    else:
        assert selfed.loc["a", "b"] < 0.7 * selfed.loc["a", "a"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("a", "a", "")], "'a', 'a'"),
        ([("A child", "b", ""), ("b", "x", "c"), ("c", "d", "x"), ("d", "", "b")], "'b', 'c', 'd', 'b'"),
    ],
)
def test_a_cycle_is_an_error_that_names_its_lines(rows, expected):
    with pytest.raises(InputError, match=rf"pedigree\.csv: .* is its own ancestor.*: {expected}\."):
        assemble(rows)


def test_two_files_may_repeat_a_line_only_with_the_same_parents():
    pedigree = create_parent_table([("h", "a", "b"), ("g", "", "")])
    agreeing = create_parent_table([("H", "b", "a"), ("g", "a", "c")], "hybrids.csv")
    assert merge_parent_tables(Parentage(pedigree, agreeing), [], {})["is_hybrid"].tolist() == [True, True]
    with pytest.raises(
        InputError, match=r"'h' has the parents 'a', 'b' in pedigree\.csv, but 'a', 'c' in hybrids\.csv"
    ):
        merge_parent_tables(Parentage(pedigree, create_parent_table([("h", "a", "c")], "hybrids.csv")), [], {})


def test_parents_give_a_line_the_family_of_its_sibs_or_else_a_new_one():
    pedigree = assemble([("a", "P", "Q"), ("b", "Q", "P"), ("c", "R", "P"), ("d", "P", "")]).pedigree
    families = assign_families(np.where(pedigree.names == "a", "F7", ""), pedigree)
    assert families[pedigree.names.get_indexer(["a", "b", "c", "d"])].tolist() == ["F7", "F7", "P x R", ""]


@pytest.mark.parametrize(("ploidy", "is_inbred"), [(2, False), (2, True), (4, False)])
def test_markers_show_inbreeding_and_a_wrong_parent_despite_genotyping_errors(ploidy, is_inbred):
    programme, rng = simulate_programme(CROSSES, 10, ploidy, is_inbred), np.random.default_rng(0)
    dosages, rows = programme.genotypes.dosages.copy(), programme.parents.rows.copy()
    is_error = rng.random(dosages.shape) < 0.003
    dosages[is_error] = rng.integers(0, ploidy + 1, is_error.sum())
    rows.loc[rows["line"] == "L013", ["female", "male"]] = "P07", "P03" if ploidy == 2 else "P08"
    result = run_ingestion(
        replace(programme.genotypes, dosages=dosages), pedigree=replace(programme.parents, rows=rows)
    )
    assert result["ingestion.parent_conflicts"]["line"].tolist() == ["L013"]
    assert result["ingestion.qc"]["pedigree_inbred"] == is_inbred


def test_pedigree_names_match_by_case_and_synonym_and_a_misspelt_parent_gets_a_suggestion():
    genotypes = simulate_programme(CROSSES, 4).genotypes
    pedigree = create_parent_table([("l000", "Aurora", "P-1")])
    result = run_ingestion(genotypes, pedigree=pedigree, synonyms={"Aurora": "P00"})
    assert result["lines"].loc["L000", "family"] == "P-1 x P00"
    assert result["ingestion.ungenotyped_lines"].to_numpy().tolist() == [
        ["P-1", "is a parent, but has no genotype", "P01"]
    ]


def test_a_pedigree_that_shares_no_name_with_the_genotypes_is_an_error():
    with pytest.raises(InputError, match=r"pedigree\.csv share no line name"):
        run_ingestion(simulate_programme(CROSSES, 4).genotypes, pedigree=create_parent_table([("x", "y", "z")]))
