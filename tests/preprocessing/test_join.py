from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import (
    compute_kinship,
)

from benchmarks.in_memory import ingest, run_ingestion
from fieldcast.cache import ComputationCache
from fieldcast.data.kinship import Kinship
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.preprocessing.name_matching import match_names
from fieldcast.preprocessing.population import assemble_lines

SIMULATION = simulate(families=2, family_size=10, regions=1, traits=1)
GENOTYPES, PHENOTYPES = SIMULATION.genotypes, SIMULATION.phenotypes


def join_renamed(renamed, synonyms=None):
    keys = PHENOTYPES.keys.assign(line=PHENOTYPES.keys["line"].replace(renamed))
    return run_ingestion(
        replace(GENOTYPES, source="markers.csv"), replace(PHENOTYPES, keys=keys), synonyms=synonyms or {}
    )


def test_values_follow_names_not_positions():
    reversed_phenotypes = replace(PHENOTYPES, keys=PHENOTYPES.keys[::-1], values=PHENOTYPES.values[::-1])
    table = ingest(GENOTYPES, reversed_phenotypes).observations
    np.testing.assert_array_equal(table.values.T.ravel(), PHENOTYPES.values["yield"])


def test_case_and_synonyms_match_and_near_matches_are_suggested():
    result = join_renamed({"F01-001": "f01-001", "F01-002": "Aurora", "F01-003": "F1_3"}, {"Aurora": "F01-002"})
    assert result["ingestion.matched_names"].to_numpy().tolist() == [["Aurora", "F01-002"], ["f01-001", "F01-001"]]
    assert result["ingestion.ungenotyped_lines"].to_numpy().tolist() == [
        ["F1_3", "has phenotypes, but no genotype", "F01-003"]
    ]
    assert (result["ingestion.qc"]["lines_phenotyped"], result["ingestion.qc"]["phenotype_rows_without_genotype"]) == (
        20,
        2,
    )


def test_two_synonyms_of_a_line_without_markers_are_one_line():
    result = join_renamed({"F01-001": "Check 1", "F01-002": "Aurora"}, {"Check 1": "Aurora"})
    assert result["ingestion.ungenotyped_lines"]["line"].tolist() == ["Aurora"]


def test_near_identical_lines_are_likely_failed_samples_only_across_families():
    dosages = GENOTYPES.dosages.copy()
    dosages[[1, 12, 13]] = dosages[[0, 2, 2]]
    table = run_ingestion(replace(GENOTYPES, dosages=dosages), PHENOTYPES)["ingestion.near_identical"]
    assert table.groupby("likely_failed_sample")["line"].agg(list).to_dict() == {
        False: ["F01-001", "F01-002"],
        True: ["F01-003", "F02-003", "F02-004"],
    }


def test_letter_case_does_not_match_where_it_is_ambiguous():
    assert match_names(["ab", "cd", "CD", "ef", "Ef"], ["AB", "Ab", "Cd", "ef"]) == {"ef": "ef"}


def test_repeated_rows_are_averaged_and_counted():
    result = join_renamed({"F01-002": "F01-001"})
    assert result["ingestion.qc"]["repeated_rows_averaged"] == 2
    assert result["breeding_dataset"].observations.values[0, 0] == pytest.approx(PHENOTYPES.values["yield"][:2].mean())


def test_no_shared_names_quotes_both_files():
    with pytest.raises(InputError, match=r"markers\.csv and simulated phenotypes share no.*'F01-001'.*'x0'"):
        join_renamed({line: f"x{index}" for index, line in enumerate(GENOTYPES.lines)})


def test_a_line_in_two_kinships_takes_that_of_its_environment():
    matrix, rows = compute_kinship(GENOTYPES), {"first": np.arange(11), "second": np.arange(10, 20)}
    kinships = [
        Kinship(GENOTYPES.lines[indices], matrix[np.ix_(indices, indices)], name) for name, indices in rows.items()
    ]
    plot_indices = np.r_[rows["first"], 20 + rows["second"]]
    dataset = ingest(
        None,
        replace(PHENOTYPES, keys=PHENOTYPES.keys.loc[plot_indices], values=PHENOTYPES.values.loc[plot_indices]),
        kinships,
    )
    observed_mask = dataset.observations.observed_mask
    assert observed_mask.sum(axis=0).tolist() == [11, 10]
    assert not dataset.population.kinship.compute_block(*map(np.flatnonzero, observed_mask.T), ComputationCache()).any()
    assert dataset.population.duplicate_group_ids[10] == dataset.population.duplicate_group_ids[11]


def test_lines_in_only_the_markers_or_only_the_kinship_are_listed():
    names = pd.Index(["other", *GENOTYPES.lines[1:]])
    assembly = run_ingestion(GENOTYPES, kinships=[Kinship(names, compute_kinship(GENOTYPES))])["assembled_lines"]
    assert sorted(assembly.dropped["line"]) == ["F01-001", "other"]
    assert list(assembly.lines["name"]) == list(GENOTYPES.lines[1:])


def test_a_clone_of_a_line_that_is_in_two_kinships_stays_in_its_group():
    matrix, first, second = compute_kinship(GENOTYPES), np.arange(11), np.r_[10:19, 10]
    kinships = [
        Kinship(GENOTYPES.lines[:11], matrix[np.ix_(first, first)], "first"),
        Kinship(GENOTYPES.lines[10:], matrix[np.ix_(second, second)], "second"),
    ]
    assert assemble_lines(None, kinships).lines["duplicate_group_id"].iloc[[10, 11, 20]].tolist() == [10, 10, 10]


def test_a_kinship_that_nothing_would_use_is_rejected():
    kinships = [
        Kinship(GENOTYPES.lines, compute_kinship(GENOTYPES), "genomic"),
        Kinship(GENOTYPES.lines, np.eye(20), "pedigree"),
    ]
    with pytest.raises(InputError, match="no phenotype would use this kinship"):
        ingest(None, PHENOTYPES, kinships)


def test_a_kinship_suffices_where_no_marker_passes():
    kinship = Kinship(GENOTYPES.lines, compute_kinship(GENOTYPES))
    assert ingest(replace(GENOTYPES, dosages=0 * GENOTYPES.dosages), PHENOTYPES, [kinship]).population.markers is None
