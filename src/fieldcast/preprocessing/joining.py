"""The join of phenotypes to lines, by name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.pedigree import Pedigree
from fieldcast.data.phenotypes import ANNOTATION_COLUMNS, DESIGN_COLUMNS, KEY_COLUMNS, Phenotypes
from fieldcast.data.population import append_ungenotyped_lines
from fieldcast.errors import InputError
from fieldcast.preprocessing.duplicates import flag_failed_samples
from fieldcast.preprocessing.name_matching import create_no_match_error, find_near_matches, match_names
from fieldcast.preprocessing.pedigrees import assign_families
from fieldcast.preprocessing.population import AssembledLines


@dataclass(frozen=True, eq=False)
class JoinResult:
    """The joined tables.

    Attributes:
        lines: As in `Population`, with the families of the phenotype files, and the phenotyped lines that have no
            relationship.
        plots: As in `BreedingDataset`.
        environments: As in `BreedingDataset`.
        dropped: `line`, `reason` and `suggestion`.
        ungenotyped: `line`, `reason` and `suggestion` of the lines without a genotype that have phenotypes, are parents
            of hybrids, failed QC, or are parents with a suggestion.
        near_identical: As in `AssembledLines`, with each line's `family` and `likely_failed_sample`.
        matched_names: `in_phenotypes` and `in_genotypes`, where the two differ.
        counts: JSON values for the QC report.
    """

    lines: pd.DataFrame
    plots: Phenotypes
    environments: pd.DataFrame
    dropped: pd.DataFrame
    ungenotyped: pd.DataFrame
    near_identical: pd.DataFrame
    matched_names: pd.DataFrame
    counts: dict[str, object]


def join_phenotypes(
    assembled: AssembledLines, phenotypes: Phenotypes | None, synonyms: Mapping[str, str]
) -> JoinResult:
    """Match the line names of `phenotypes` to the `assembled` lines, also through `synonyms`.

    A name without a match becomes a new line if it has a value.
    """
    lines, line_names = assembled.lines, pd.Index(assembled.lines["name"].array)
    if phenotypes is None:
        keys = pd.DataFrame(columns=[*KEY_COLUMNS, *DESIGN_COLUMNS, *ANNOTATION_COLUMNS, "source"], dtype="str")
        phenotypes = Phenotypes(keys, pd.DataFrame(index=keys.index))
    keys = phenotypes.keys
    names = pd.Index(keys["line"].unique())
    matched = match_names(names, line_names, synonyms)
    if len(names) and not matched:
        raise create_no_match_error(lines["source"].iloc[0], line_names, keys["source"].iloc[0], names)
    matched |= _match_ungenotyped(names.difference(list(matched)), assembled.dropped["line"], synonyms)
    keys = keys.assign(line=keys["line"].map(matched).astype("str"))
    has_value = phenotypes.values.notna().any(axis=1)
    lines = append_ungenotyped_lines(lines, pd.Index(keys.loc[has_value, "line"].unique()).difference(line_names))
    keys = keys.assign(line_index=_find_line_indices(lines, keys))

    families = keys[keys["family"] != ""].groupby("line")["family"].min()
    lines = lines.assign(family=lines["name"].map(families).astype("str").fillna(lines["family"]))
    if assembled.pedigree is not None:
        pedigree = assembled.pedigree.append_founders(lines.index[len(assembled.pedigree) :])
        lines = lines.assign(family=pd.array(assign_families(lines["family"].to_numpy(), pedigree), dtype="str"))
    used = keys[has_value]
    is_genotyped = lines["is_genotyped"].to_numpy()[used["line_index"]]
    _require_every_kinship_used(lines.loc[lines["is_genotyped"], "source"], used["line_index"].to_numpy()[is_genotyped])
    environments = used.groupby("environment")[["year", "region"]].first()

    ungenotyped, dropped = _tabulate_lines_without_genotype(assembled, lines, keys["line"], used["line"])
    near_identical = flag_failed_samples(assembled.near_identical, lines["family"])
    renamed = [(name, line_name) for name, line_name in sorted(matched.items()) if name != line_name]
    counts = {
        "lines_kept": lines.loc[lines["is_genotyped"], "name"].nunique(),
        "lines_without_genotype": len(ungenotyped),
        "lines_dropped": len(dropped),
        "lines_phenotyped": used["line"].nunique(),
        "lines_matched_by_case_or_synonym": len(renamed),
        "near_identical_lines": len(near_identical),
        "likely_failed_samples": int(near_identical["likely_failed_sample"].sum()),
        "families": len(set(lines["family"]) - {""}),
        "environments": len(environments),
        "traits": list(phenotypes.values.columns),
        "phenotype_rows": len(keys),
        "phenotype_rows_without_values": len(keys) - len(used),
        "phenotype_rows_without_genotype": int((~is_genotyped).sum()),
        "repeated_rows_averaged": int(used.duplicated(["line", "environment"]).sum()),
    }
    matched_names = pd.DataFrame(renamed, columns=["in_phenotypes", "in_genotypes"])
    plots = replace(phenotypes, keys=keys)
    return JoinResult(lines, plots, environments, dropped, ungenotyped, near_identical, matched_names, counts)


def _tabulate_lines_without_genotype(
    assembled: AssembledLines, lines: pd.DataFrame, listed_names: pd.Series, phenotyped_names: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `JoinResult.ungenotyped` and `.dropped`, given the names of all plots and of those with values."""
    # A hybrid takes its genotype from its parents, so it is they that lack one.
    is_phenotyped = lines["name"].isin(phenotyped_names).to_numpy()
    is_hybrid, is_hybrid_parent, is_parent = _find_roles(assembled.pedigree, len(lines))
    is_expected = (is_phenotyped & ~is_hybrid) | is_hybrid_parent | lines["name"].isin(assembled.dropped["line"])
    kept = pd.Index(lines.loc[is_expected & ~lines["is_genotyped"], "name"].array).sort_values()
    ancestors = pd.Index(lines.loc[is_parent & ~is_expected & ~lines["is_genotyped"], "name"].array)
    absent = pd.Index(listed_names.unique()).difference(lines["name"]).difference(assembled.dropped["line"])
    genotyped_names = pd.Index(lines.loc[lines["is_genotyped"], "name"].array)
    suggestions = find_near_matches([*kept, *absent], genotyped_names.difference(listed_names.unique()))
    suggestions = find_near_matches([*ancestors, *lines.loc[is_hybrid_parent, "name"]], genotyped_names) | suggestions
    kept = kept.union(ancestors.intersection(list(suggestions)))

    def tabulate_lines(names: pd.Index, reasons: object) -> pd.DataFrame:
        return pd.DataFrame({"line": names, "reason": reasons, "suggestion": names.map(suggestions)}).astype("str")

    qc_reasons = assembled.dropped.groupby("line")["reason"].first()
    reasons = np.where(
        kept.isin(phenotyped_names), "has phenotypes, but no genotype", "is a parent, but has no genotype"
    )
    ungenotyped = tabulate_lines(kept, np.where(kept.isin(qc_reasons.index), qc_reasons.reindex(kept), reasons))
    failed = assembled.dropped[~assembled.dropped["line"].isin(lines["name"])]
    dropped = pd.concat([failed, tabulate_lines(absent, "has neither a genotype nor a value")], ignore_index=True)
    return ungenotyped, dropped


def _find_roles(pedigree: Pedigree | None, line_count: int) -> np.ndarray:
    """Return three masks of the lines: the hybrids, their parents, and all parents."""
    masks = np.zeros((3, line_count + 1), dtype=bool)
    if pedigree is not None:
        masks[0, : len(pedigree)], masks[2, : len(pedigree)] = pedigree.is_hybrid, pedigree.has_progeny
        masks[1, pedigree.parent_indices[pedigree.is_hybrid]] = True
    return masks[:, :-1]


def _match_ungenotyped(names: pd.Index, failed_names: pd.Series, synonyms: Mapping[str, str]) -> dict[str, str]:
    """Map each of `names` to a line that failed QC, or else to the first of itself and its synonym in `names`."""
    matched = {name: name for name in names}
    matched |= {max(pair): min(pair) for pair in synonyms.items() if set(pair) <= matched.keys()}
    failed = match_names(names, failed_names, synonyms)
    return {name: failed.get(name, failed.get(target, target)) for name, target in matched.items()}


def _require_every_kinship_used(sources: pd.Series, line_indices: np.ndarray) -> None:
    if len(line_indices) and (unused := set(sources) - set(sources.iloc[line_indices].unique())):
        raise InputError(
            f"{min(unused)}: no phenotype would use this kinship, since each line takes one kinship in each "
            "environment. Leave it out, or combine the kinships into one matrix."
        )


def _find_line_indices(lines: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    """A line that is in several kinships is assigned to the one that contains most lines of the environment."""
    if lines["name"].is_unique:
        return pd.Index(lines["name"]).get_indexer(keys["line"])
    entries = pd.DataFrame({"line": lines["name"], "kinship": lines["source"], "line_index": np.arange(len(lines))})
    matches = keys[["line", "environment", "source"]].drop_duplicates().merge(entries, on="line")
    matches["line_count"] = matches.groupby(["environment", "kinship"])["line"].transform("size")
    matches["is_same_file"] = matches["kinship"] == matches["source"]
    matches = matches.sort_values(["line_count", "is_same_file"], kind="stable")
    best = matches.drop_duplicates(["line", "environment"], keep="last")
    return keys.merge(best, on=["line", "environment"], how="left")["line_index"].fillna(-1).to_numpy(dtype=int)
