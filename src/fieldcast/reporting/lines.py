"""The parts of the ingestion report on single lines: those that were dropped, lack markers or look like duplicates."""

from typing import Any

import pandas as pd

from fieldcast.reporting.page import Section, format_count


def create_line_sections(tables: dict[str, pd.DataFrame]) -> list[Section]:
    """Return a section for each list of lines in the ingestion's `tables`."""
    dropped, ungenotyped = tables["dropped_lines"], tables["ungenotyped_lines"]
    return [
        Section("Dropped lines", _describe_suggestions(dropped), table=dropped),
        Section("Lines without a genotype", _describe_suggestions(ungenotyped), table=ungenotyped),
        Section(
            "Lines whose markers contradict their parents",
            "The pedigree is used as given. Correct it, or blank the parents.",
            table=tables["parent_conflicts"],
        ),
        Section(
            "Near-identical genotypes",
            "These may be one line under two names. Cross-validation hides a group together.",
            table=tables["near_identical"],
        ),
    ]


def summarise_lines(qc: dict[str, Any]) -> list[str]:
    """Return the summary sentences on lines for the counts `qc`."""
    sentences = []
    if "pedigree_lines" in qc:
        kind = "inbred" if qc["pedigree_inbred"] else "not inbred"
        hybrids = f", and {format_count(qc['hybrids'], 'hybrid')}" if qc["hybrids"] else ""
        sentences.append(
            f"Parentage relates {format_count(qc['pedigree_lines'], 'line')}, among them "
            f"{qc['pedigree_lines_genotyped']:,} genotyped{hybrids}. Lines count as {kind} (pedigree_inbred)."
        )
    if count := qc.get("parent_conflicts"):
        sentences.append(
            f"The markers of {format_count(count, 'line')} contradict the parents: see parent_conflicts.csv."
        )
    if (count := qc["lines_without_genotype"]) and qc["lines_kept"]:
        sentences.append(
            f"Kept {format_count(count, 'line')} without a genotype. Check ungenotyped_lines.csv for misspelt names."
        )
    if count := qc["likely_failed_samples"]:
        sentences.append(
            f"{count:,} lines are near-identical to lines of other families, so they are likely failed samples: see "
            "near_identical.csv. Remove them from the genotype file, and they keep their phenotypes."
        )
    return sentences


def _describe_suggestions(table: pd.DataFrame) -> str:
    return "If a suggested name is right, add it to the synonyms." if table["suggestion"].notna().any() else ""
