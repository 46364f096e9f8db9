"""The constraints of a trial plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.config.design import DesignOptions
from fieldcast.data.population import PopulationSubset
from fieldcast.errors import InputError, require_known
from fieldcast.selection.criteria import find_named_lines

# Memory limit: the optimisers hold candidates × candidates matrices.
MAX_CANDIDATES = 12_000
# A site with one line allows no comparison.
_MIN_ENTRIES_PER_SITE = 2


@dataclass(frozen=True, eq=False)
class DesignProblem:
    """A validated request for a plan.

    Attributes:
        lines: The candidates, followed by the checks.
        candidate_count: The number of candidates.
        environments: The sorted names of the sites.
        entry_counts: The number of different candidates at each site.
        options: The settings.
        extra_plot_counts: The number of candidates at each site that get one plot more than `options.replicates`.
    """

    lines: PopulationSubset
    candidate_count: int
    environments: pd.Index
    entry_counts: np.ndarray
    options: DesignOptions
    extra_plot_counts: np.ndarray

    @property
    def check_count(self) -> int:
        """The number of checks."""
        return len(self.lines) - self.candidate_count

    @property
    def max_sites_per_line(self) -> int:
        """The limit on the sites of one candidate."""
        return min(self.options.max_per_line or len(self.entry_counts), len(self.entry_counts))

    @property
    def link_count(self) -> int:
        """The number of repeated entries that connect the sites: 0 if there are checks."""
        return 0 if self.check_count else len(self.entry_counts) - 1

    @property
    def plot_counts(self) -> np.ndarray:
        """The number of plots at each site."""
        check_plot_count = self.check_count * self.options.check_plots
        return self.entry_counts * self.options.replicates + self.extra_plot_counts + check_plot_count

    def append_checks(self, plan_mask: np.ndarray) -> np.ndarray:
        """Extend `plan_mask` from candidates × sites to `lines` × sites."""
        return np.pad(plan_mask, ((0, self.check_count), (0, 0)), constant_values=True)

    def scale_entries(self, factor: float) -> DesignProblem:
        """Return the problem with `factor` times the entries at each site."""
        entry_counts = np.minimum(np.rint(self.entry_counts * factor).astype(int), self.candidate_count)
        extra_plot_counts = np.minimum(np.rint(self.extra_plot_counts * factor).astype(int), entry_counts)
        return replace(self, entry_counts=entry_counts, extra_plot_counts=extra_plot_counts)

    def find_conflict(self) -> str:
        """Return the message for a constraint that cannot be met, or an empty string."""
        total, min_sites, site_count = self.entry_counts.sum(), self.options.min_per_line, len(self.entry_counts)
        if self.entry_counts.min() < _MIN_ENTRIES_PER_SITE:
            return (
                f"design.plots leaves room for fewer than {_MIN_ENTRIES_PER_SITE} candidates in "
                f"{self.environments[self.entry_counts.argmin()]!r}. Add plots, or lower design.replicates, "
                "design.checks or design.check_plots."
            )
        if self.entry_counts.max() > self.candidate_count:
            return (
                f"design.plots asks for {self.entry_counts.max()} candidates in "
                f"{self.environments[self.entry_counts.argmax()]!r}, "
                f"and there are {self.candidate_count}. Lower design.plots, or raise design.replicates."
            )
        if min_sites > self.max_sites_per_line:
            return f"design.min_per_line is {min_sites}, above design.max_per_line or the {site_count} sites. Lower it."
        if self.link_count and self.max_sites_per_line < 2:
            return "design.max_per_line of 1 leaves the sites unconnected. Raise it, or name design.checks."
        if total > self.max_sites_per_line * self.candidate_count:
            return (
                f"design.plots has room for {total} entries, but design.max_per_line allows "
                f"{self.max_sites_per_line} for each of {self.candidate_count} candidates. Raise it, or lower "
                "design.plots."
            )
        required_count = min_sites * self.candidate_count + self.link_count * (min_sites == 1)
        if total < required_count:
            return (
                f"design.min_per_line of {min_sites} needs {required_count} entries on connected sites, and "
                f"design.plots has room for {total}. Lower it, or raise design.plots."
            )
        return ""


def create_problem(options: DesignOptions, lines: PopulationSubset, known_sites: Sequence[str]) -> DesignProblem:
    """Validate the settings, and create their problem.

    Args:
        options: The settings.
        lines: Every line, once.
        known_sites: The default sites.
    """
    require_known("design.checks", "line", options.checks, lines.names)
    is_check = lines.names.isin(options.checks)
    is_candidate = ~is_check & find_named_lines("design.candidates", options.candidates, lines)
    if is_candidate.sum() < _MIN_ENTRIES_PER_SITE:
        raise InputError(
            f"A design needs at least {_MIN_ENTRIES_PER_SITE} candidates besides the checks, and has "
            f"{is_candidate.sum()}. Name more with design.candidates."
        )
    if is_candidate.sum() > MAX_CANDIDATES:
        raise InputError(
            f"A design takes at most {MAX_CANDIDATES} candidates, and there are {is_candidate.sum()}. Name the lines "
            "or families with design.candidates."
        )
    environments = _resolve_sites(options, known_sites)
    if options.plots is None:
        entry_counts = np.full(len(environments), max(math.ceil(is_candidate.sum() / 3), _MIN_ENTRIES_PER_SITE))
        extra_plot_counts = np.rint(entry_counts * options.replicated_fraction).astype(int)
    else:
        plots = options.plots if isinstance(options.plots, dict) else dict.fromkeys(environments, options.plots)
        entry_counts, extra_plot_counts = np.transpose(
            [_divide_plots(site, plots[site], is_check.sum(), options) for site in environments]
        )
    problem = DesignProblem(
        lines[np.r_[np.flatnonzero(is_candidate), np.flatnonzero(is_check)]],
        int(is_candidate.sum()),
        environments,
        entry_counts,
        options,
        extra_plot_counts,
    )
    if conflict := problem.find_conflict():
        raise InputError(conflict)
    return problem


def _resolve_sites(options: DesignOptions, known_sites: Sequence[str]) -> pd.Index:
    sites_with_plots = set(options.plots) if isinstance(options.plots, dict) else None
    sites = set(options.environments or sites_with_plots or known_sites)
    if not sites:
        raise InputError("Name the sites with design.environments, or give phenotypes from earlier trials there.")
    if sites_with_plots is not None and sites_with_plots != sites:
        mismatch = min(sites_with_plots ^ sites)
        raise InputError(f"design.plots and design.environments differ in {mismatch!r}. Name the same sites in both.")
    return pd.Index(sorted(sites), dtype="str")


def _divide_plots(site: str, plot_count: int, check_count: int, options: DesignOptions) -> tuple[int, int]:
    """Return the numbers of candidates and of extra plots that fill `plot_count` plots exactly, beside the checks."""
    available_count = plot_count - check_count * options.check_plots
    entry_count = min(math.ceil(available_count / options.mean_replicates), available_count // options.replicates)
    remainder = available_count - entry_count * options.replicates
    if entry_count >= _MIN_ENTRIES_PER_SITE and remainder > (entry_count if options.replicated_fraction else 0):
        beside_checks = " beside the checks" if check_count else ""
        raise InputError(
            f"design.plots of {plot_count} in {site!r} cannot be filled{beside_checks} with "
            f"design.replicates of {options.replicates}. Ask for {plot_count - remainder} or "
            f"{plot_count - remainder + options.replicates} plots."
        )
    return entry_count, remainder
