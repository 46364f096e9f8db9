"""A simulated breeding programme: doubled-haploid families, grown in several environments."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from fieldcast.data.genetic_map import GeneticMap
from fieldcast.data.genotypes import MISSING, Genotypes, create_marker_table
from fieldcast.data.phenotypes import ANNOTATION_COLUMNS, DESIGN_COLUMNS, Phenotypes

# Arbitrary, plausible values for a self-pollinated cereal.
_CHROMOSOME_MORGANS = 1.5
_ANCESTOR_COUNT = 8
_QTL_COUNT = 150
_LAST_YEAR = 2024
# Fractions of the genetic variance: common to all environments, to a region, and to one environment.
_VARIANCE_FRACTIONS = (0.55, 0.25, 0.20)
_TRAIT_MEANS_AND_SDS = {"yield": (6.0, 0.6), "height": (90.0, 7.0)}


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated programme.

    Attributes:
        genotypes: Of the progeny.
        phenotypes: Of the progeny.
        genetic_values: The true values behind `phenotypes.values`, including each environment's mean.
        parents: The genotypes of the families' parents.
        pedigree: The `line`, `female` and `male` of the progeny.
        genetic_map: Of the markers.
    """

    genotypes: Genotypes
    phenotypes: Phenotypes
    genetic_values: pd.DataFrame
    parents: Genotypes
    pedigree: pd.DataFrame
    genetic_map: GeneticMap


def simulate(
    *,
    families: int = 6,
    family_size: int = 20,
    markers: int = 400,
    regions: int = 2,
    sites: int = 2,
    years: int = 1,
    traits: int = 2,
    heritability: float = 0.5,
    missing_calls: float = 0.02,
    untested_families: int = 0,
    seed: int = 0,
) -> Simulation:
    """Cross parents, and grow every line of their progeny in every environment.

    Args:
        families: The number of crosses.
        family_size: The number of lines from each.
        markers: The number of markers.
        regions: The number of regions.
        sites: The number of sites in each region.
        years: The number of years.
        traits: The number of traits, which are independent.
        heritability: Of one plot.
        missing_calls: The expected fraction of missing calls.
        untested_families: This many families, the last ones, have genotypes but no trait values.
        seed: Of all random draws.
    """
    rng = np.random.default_rng(seed)
    chromosomes = np.arange(markers) * min(10, max(1, markers // 20)) // markers
    morgans = np.concatenate(
        [np.sort(rng.uniform(0, _CHROMOSOME_MORGANS, count)) for count in np.bincount(chromosomes)]
    )
    distances = np.where(np.diff(chromosomes, prepend=-1) == 0, np.diff(morgans, prepend=0), np.inf)
    parent_dosages = _simulate_parents(max(3, int(0.8 * families)), distances, rng)
    dosages = np.empty((families * family_size, markers), dtype=np.int8)
    pairs = np.empty((families, 2), dtype=int)
    for pair, progeny in zip(pairs, np.split(dosages, families), strict=True):
        pair[:] = rng.choice(len(parent_dosages), 2, replace=False)
        female, male = parent_dosages[pair]
        progeny[:] = simulate_doubled_haploids(female, male, family_size, distances, rng)
    family_names = np.repeat([f"F{number + 1:02d}" for number in range(families)], family_size)
    lines = pd.Index([f"{name}-{index % family_size + 1:03d}" for index, name in enumerate(family_names)])

    environments = list(product(range(_LAST_YEAR - years + 1, _LAST_YEAR + 1), range(regions), range(sites)))
    keys = pd.concat(
        pd.DataFrame({"line": lines, "family": family_names}).assign(
            environment=f"R{region + 1}S{site + 1}_{year}", year=str(year), region=f"R{region + 1}"
        )
        for year, region, site in environments
    ).assign(**dict.fromkeys([*DESIGN_COLUMNS, *ANNOTATION_COLUMNS], ""), source="simulated phenotypes")
    keys = keys.reset_index(drop=True)
    region_indices = np.array([region for _, region, _ in environments])
    true_values, values = {}, {}
    for name in [*_TRAIT_MEANS_AND_SDS, *(f"trait{number + 1}" for number in range(len(_TRAIT_MEANS_AND_SDS), traits))][
        :traits
    ]:
        mean, sd = _TRAIT_MEANS_AND_SDS.get(name, (10.0, 1.0))
        genetic = _simulate_genetic_values(dosages, region_indices, rng) * np.sqrt(heritability)
        true_values[name] = mean + sd * (genetic + rng.normal(size=len(environments))).ravel(order="F")
        values[name] = true_values[name] + sd * np.sqrt(1 - heritability) * rng.normal(size=len(keys))
    observed = pd.DataFrame(values)
    observed.loc[keys["family"].isin(np.unique(family_names)[families - untested_families :])] = np.nan

    for row in dosages:
        row[rng.integers(0, markers, rng.binomial(markers, missing_calls))] = MISSING
    table = create_marker_table(
        [f"M{number + 1:05d}" for number in range(markers)],
        chromosome=chromosomes + 1,
        position=(morgans * 1e8).astype(int) + 1,
        ref="A",
        alt="G",
    )
    parents = pd.Index([f"P{number + 1:02d}" for number in range(len(parent_dosages))])
    females, males = pairs.repeat(family_size, axis=0).T
    return Simulation(
        genotypes=Genotypes(lines, table, dosages, source="simulated genotypes"),
        phenotypes=Phenotypes(keys, observed),
        genetic_values=pd.DataFrame(true_values),
        parents=Genotypes(parents, table, parent_dosages, source="simulated parents"),
        pedigree=pd.DataFrame({"line": lines, "female": parents[females], "male": parents[males]}),
        genetic_map=GeneticMap(
            table.set_index("marker")[["chromosome"]].assign(position_cm=100 * morgans), "simulated map"
        ),
    )


def simulate_doubled_haploids(
    female: np.ndarray, male: np.ndarray, count: int, distances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the dosages of `count` lines from the inbred parents `female` and `male`.

    `distances` are the Morgans from each marker to the previous one, infinite at the start of a chromosome.
    """
    return np.where(_count_crossovers(count, distances, rng) & 1, female, male)


def _simulate_parents(count: int, distances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Parents are mosaics of a few ancestors, so markers are in linkage disequilibrium across families."""
    marker_count = len(distances)
    ancestors = (rng.random((_ANCESTOR_COUNT, marker_count)) < rng.uniform(0.15, 0.85, marker_count)).astype(np.int8)
    segments = _count_crossovers(count, 5 * distances, rng)
    origins = rng.integers(0, _ANCESTOR_COUNT, (count, segments.max() + 1))
    return 2 * ancestors[np.take_along_axis(origins, segments, axis=1), np.arange(marker_count)]


def _count_crossovers(gamete_count: int, distances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the cumulative number of recombinations along each gamete, by Haldane's map function."""
    probabilities = (0.5 * (1 - np.exp(-2 * distances))).astype(np.float32)
    return np.cumsum(
        rng.random((gamete_count, len(distances)), dtype=np.float32) < probabilities, axis=1, dtype=np.int32
    )


def _simulate_genetic_values(dosages: np.ndarray, region_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return lines × environments, with mean 0 and variance 1 in each environment."""
    qtl = dosages[:, rng.choice(dosages.shape[1], min(_QTL_COUNT, dosages.shape[1]), replace=False)]
    groupings = [np.zeros_like(region_indices), region_indices, np.arange(len(region_indices))]
    effects = sum(
        np.sqrt(fraction) * rng.normal(size=(qtl.shape[1], groups.max() + 1))[:, groups]
        for fraction, groups in zip(_VARIANCE_FRACTIONS, groupings, strict=True)
    )
    values = qtl @ effects
    return (values - values.mean(axis=0)) / values.std(axis=0)
