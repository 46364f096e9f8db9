"""How the lines and markers of several files correspond, and which files form one panel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import MISSING, Genotypes, is_missing, reverse_dosages

type GenotypeFiles = Genotypes | Sequence[Genotypes] | None


@dataclass(frozen=True, eq=False)
class FileMapping:
    """The correspondence of one file to the merged data.

    Attributes:
        lines: The merged name of each line.
        line_reasons: Why a line's calls in this file are not used, or empty.
        marker_indices: The index of each marker in `PanelLayout.markers`.
        marker_reasons: Why a marker's calls in this file are not used, or empty.
        reversed_mask: The markers that count the other allele than the merged ones.
        is_recoded: Whether a comparison of allele names alone would not reproduce `reversed_mask`.
    """

    lines: pd.Index
    line_reasons: np.ndarray
    marker_indices: np.ndarray
    marker_reasons: np.ndarray
    reversed_mask: np.ndarray
    is_recoded: bool = False

    def extract_calls(self, file: Genotypes, line_indices: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the dosages of `file` at `line_indices` and `columns`, as copies of the merged markers' allele."""
        calls = file.dosages[np.ix_(line_indices, columns)]
        if self.reversed_mask[columns].any():
            reverse_dosages(calls, 0 if file.scaled else file.ploidy, self.reversed_mask[columns])
        return calls


@dataclass(frozen=True, eq=False)
class PanelLayout:
    """The plan of a merge. It holds no calls, and is empty for a single file.

    Attributes:
        markers: The markers of all files, each once, with `MARKER_COLUMNS`.
        mappings: One for each file.
        panel_files: The indices of the files of each panel.
    """

    markers: pd.DataFrame
    mappings: list[FileMapping]
    panel_files: list[list[int]]

    def create_panels(self, genotypes: GenotypeFiles) -> list[Genotypes]:
        """Return the panels of the files `genotypes`, with the merged names and alleles."""
        files = list_files(genotypes)
        return [self._concatenate_files(files, indices) for indices in self.panel_files] if self.mappings else files

    def get_line_reasons(self, panel_index: int) -> pd.Series:
        """Return why a line's calls are not used, by name, for the lines that no file of a panel contributes."""
        mappings = [self.mappings[index] for index in self.panel_files[panel_index]]
        reasons = pd.concat([pd.Series(item.line_reasons, item.lines, dtype="str") for item in mappings])
        return reasons.groupby(level=0).min().loc[lambda reason: reason != ""]

    def _concatenate_files(self, all_files: list[Genotypes], indices: list[int]) -> Genotypes:
        files, mappings = [all_files[index] for index in indices], [self.mappings[index] for index in indices]
        lines = mappings[0].lines.append([item.lines for item in mappings[1:]]).unique()
        marker_indices = np.unique(np.concatenate([item.marker_indices for item in mappings]))
        calls = CallMerger(len(lines), len(marker_indices), [file.dosages for file in files])
        excluded = np.full(len(marker_indices), "", dtype=object)
        families = np.full(len(lines), "", dtype=object)
        for file, mapping in zip(files, mappings, strict=True):
            rows, columns = lines.get_indexer(mapping.lines), np.searchsorted(marker_indices, mapping.marker_indices)
            used = np.flatnonzero(mapping.line_reasons == "")
            calls.add_calls(rows[used], columns, mapping.extract_calls(file, used, np.arange(len(columns))))
            excluded[columns] = np.where(excluded[columns] == "", mapping.marker_reasons, excluded[columns])
            if file.families is not None:
                families[rows] = np.where(families[rows] == "", file.families, families[rows])
        table = self.markers.iloc[marker_indices].assign(excluded=pd.array(excluded, dtype="str"))
        return replace(
            files[0],
            lines=lines,
            markers=table.reset_index(drop=True),
            dosages=calls.dosages,
            families=families,
            source=" + ".join(file.source for file in files),
            notes=combine_notes(files),
            extra_alleles=pd.DataFrame(),
        )


class CallMerger:
    """Collects blocks of calls in `dosages`. A cell with two conflicting calls is missing, whatever their order.

    Args:
        line_count: The number of rows.
        marker_count: The number of columns.
        sources: The dosage matrices that will be added. The result is int8 if all of them are.
    """

    def __init__(self, line_count: int, marker_count: int, sources: Sequence[np.ndarray]) -> None:
        is_integer = all(source.dtype == np.int8 for source in sources)
        self._missing = np.int8(MISSING) if is_integer else np.float32(np.nan)
        self.dosages = np.full((line_count, marker_count), self._missing)
        self._conflicts: dict[int, np.ndarray] = {}

    def add_calls(self, rows: np.ndarray, columns: np.ndarray, calls: np.ndarray) -> None:
        """Add the block `calls` at `rows` and `columns`."""
        for row, new in zip(rows, calls, strict=True):
            line, is_called = self.dosages[row], ~is_missing(new)
            called_columns, values = columns[is_called], new[is_called]
            previous = line[called_columns]
            is_conflict = ~is_missing(previous) & ~find_equal_calls(previous, values)
            line[called_columns] = values
            if is_conflict.any() or row in self._conflicts:
                known = self._conflicts.get(row, called_columns[:0])
                self._conflicts[row] = np.r_[known, called_columns[is_conflict]]
                line[self._conflicts[row]] = self._missing


def find_equal_calls(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a mask of the dosages that differ by less than half an allele. Missing calls give undefined values."""
    return np.abs(first - second) < 0.5


def list_files(genotypes: GenotypeFiles) -> list[Genotypes]:
    """Return the value of the dataset `genotypes` as a list."""
    return [genotypes] if isinstance(genotypes, Genotypes) else list(genotypes or ())


def combine_notes(files: Sequence[Genotypes]) -> dict[str, object]:
    """Return the distinct formats and codings of `files`, and the notes of each."""
    if len(files) == 1:
        return files[0].notes
    distinct = {key: dict.fromkeys(str(file.notes.get(key, "")) for file in files) for key in ("format", "coding")}
    notes: dict[str, object] = {key: ", ".join(values) for key, values in distinct.items()}
    return notes | {
        "counted_allele": files[0].notes.get("counted_allele"),
        "files": {file.source: file.notes for file in files},
    }


def group_files(files: Sequence[Genotypes], mappings: Sequence[FileMapping]) -> list[list[int]]:
    """Return the indices of the `files` of each panel.

    Files with the same marker names are batches of one panel. Groups with the same lines and disjoint markers,
    such as chromosomes, are then one panel too.
    """
    batches: dict[object, list[int]] = {}
    for index, (file, mapping) in enumerate(zip(files, mappings, strict=True)):
        batches.setdefault(index if mapping.is_recoded else frozenset(file.markers["marker"]), []).append(index)
    panels: list[tuple[list[int], set[str], set[int]]] = []
    for indices in batches.values():
        lines = {name for index in indices for name in mappings[index].lines}
        markers = set(mappings[indices[0]].marker_indices.tolist())
        for panel_indices, panel_lines, panel_markers in panels:
            if panel_lines == lines and panel_markers.isdisjoint(markers):
                panel_indices += indices
                panel_markers |= markers
                break
        else:
            panels.append((indices, lines, markers))
    return [indices for indices, _, _ in panels]
