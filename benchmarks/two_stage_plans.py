"""The gain that second-stage plans realise, on simulated programmes and on real trials with hidden environments."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.data_sets import get_settings
from benchmarks.in_memory import run_in_memory, run_ingestion
from fieldcast.arrays import subsample_evenly
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.data.simulation import simulate
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.models.training import select_candidates, train_model
from fieldcast.pipelines import design
from fieldcast.selection.merit import TOP_FRACTION
from fieldcast.trial_design.plans import create_plans

PROGRAMME_COUNT = 60
_SECOND_STAGE_SITE_COUNT = 3
# The second stage has room for this fraction of the candidates at each site.
_SECOND_STAGE_FRACTION = 0.2
_SOYNAM_FAMILY_COUNT, _SOYNAM_FAMILY_SIZE = 6, 40
_MAX_MARKER_COUNT = 2000
_PEERS = ["mean", "random", "top", "none"]


def main() -> None:
    """Print the rows of the table in docs/planning-a-trial.md."""
    samplers = {
        "Simulated": sample_simulation,
        "`maize_drops`": _sample_maize,
        "`soynam`": partial(_sample_soynam, first_count=2),
        "`soynam`, one environment first": partial(_sample_soynam, first_count=1),
    }
    for name, sample in samplers.items():
        gains = pd.DataFrame([measure_gains(*sample(seed), seed) for seed in range(PROGRAMME_COUNT)])
        print(format_row(name, gains), flush=True)


def format_row(name: str, gains: pd.DataFrame) -> str:
    """Return the mean of `gains` for the default plan, and its paired advantage over each peer."""
    differences = gains[_PEERS].rsub(gains["selection"], axis="index")
    cells = [f"{values.mean():+z.3f} ± {values.sem():.3f}".replace("-", "−") for _, values in differences.items()]
    return f"| {name} | {gains['selection'].mean():.3f} | {' | '.join(cells)} |"


def measure_gains(genotypes: Genotypes, phenotypes: Phenotypes, truth: pd.Series, seed: int) -> dict[str, float]:
    """Return the mean of `truth`, in its SDs, among the tenth that is selected after each kind of second stage.

    Args:
        genotypes: Of the candidates.
        phenotypes: One trait. The first stage is the environments whose names start with "first".
        truth: Each candidate's merit, which depends on none of `phenotypes`.
        seed: Of the plans.
    """
    keys, trait = phenotypes.keys, phenotypes.values.columns[0]
    is_first, cells = (
        keys["environment"].str.startswith("first"),
        pd.MultiIndex.from_frame(keys[["line", "environment"]]),
    )
    sites, entry_count = sorted(keys.loc[~is_first, "environment"].unique()), int(_SECOND_STAGE_FRACTION * len(truth))

    def ingest_rows(row_mask: pd.Series) -> dict:
        return run_ingestion(genotypes, Phenotypes(keys[row_mask], phenotypes.values[row_mask]))

    def rank_lines(planted: pd.MultiIndex) -> pd.Index:
        dataset = ingest_rows(is_first | cells.isin(planted))["breeding_dataset"]
        return _rank_lines(dataset, trait, seed)

    first_stage = ingest_rows(is_first) | {"trait_directions": {trait: "higher"}}
    pipeline, options = (
        design.create_pipeline().to_outputs("design_model"),
        {"environments": sites, "plots": entry_count},
    )
    datasets, plans = run_in_memory(pipeline, first_stage, design=options, seed=seed), {}
    problem, model = datasets["design_problem"], datasets["design_model"]
    for name, objective in {"selection": model.objective, "mean": None}.items():
        table = create_plans(problem, model.covariances, seed, objective, budget_factors=[1]).plans
        by_method = table.set_index(["method", "line", "environment"])
        plans |= {name: by_method.loc["optimised"].index, "random": by_method.loc["random"].index}
    first_ranking = rank_lines(cells[:0])
    plans["top"] = pd.MultiIndex.from_product([first_ranking[:entry_count], sites])
    rankings = {name: rank_lines(planted) for name, planted in plans.items()} | {"none": first_ranking}
    standardised = (truth - truth.mean()) / truth.std()
    return {name: standardised[lines[: int(TOP_FRACTION * len(truth))]].mean() for name, lines in rankings.items()}


def sample_simulation(seed: int) -> tuple[Genotypes, Phenotypes, pd.Series]:
    """Return the arguments of `measure_gains` for the programme with this `seed`, with one untested family."""
    simulation = simulate(families=8, family_size=25, markers=300, sites=5, traits=1, heritability=0.35, seed=seed)
    keys = simulation.phenotypes.keys
    phenotypes, _ = _divide_environments(simulation.phenotypes, 2, np.random.default_rng(seed))
    is_untested = phenotypes.keys["environment"].str.startswith("first") & (phenotypes.keys["family"] == "F08")
    phenotypes = replace(phenotypes, values=phenotypes.values.mask(is_untested, axis="index"))
    return simulation.genotypes, phenotypes, simulation.genetic_values["yield"].groupby(keys["line"]).mean()


def _rank_lines(dataset: BreedingDataset, trait: str, seed: int) -> pd.Index:
    model = train_model("Auto", dataset, [trait], seed=seed, draw_count=2)
    predictions = model.predict(select_candidates(dataset, [trait]))
    return predictions.groupby("line")["predicted"].mean().sort_values(ascending=False).index


def _sample_maize(seed: int) -> tuple[Genotypes, Phenotypes, pd.Series]:
    genotypes, phenotypes = _read_complete_trial("maize_drops", "grain.yield")
    return genotypes, *_divide_environments(phenotypes, 2, np.random.default_rng(seed))


def _sample_soynam(seed: int, first_count: int) -> tuple[Genotypes, Phenotypes, pd.Series]:
    (genotypes, phenotypes), rng = _read_complete_trial("soynam", "yield"), np.random.default_rng(seed)
    lines = phenotypes.keys.drop_duplicates("line").sample(frac=1, random_state=rng)
    families = rng.choice(sorted(lines["family"].unique()), _SOYNAM_FAMILY_COUNT, replace=False)
    names = lines[lines["family"].isin(families)].groupby("family").head(_SOYNAM_FAMILY_SIZE)["line"]
    row_mask = phenotypes.keys["line"].isin(names)
    phenotypes = Phenotypes(phenotypes.keys[row_mask], phenotypes.values[row_mask])
    return _select_genotypes(genotypes, names), *_divide_environments(phenotypes, first_count, rng)


@cache
def _read_complete_trial(name: str, trait: str) -> tuple[Genotypes, Phenotypes]:
    """Keep the environments that have nearly all lines, and the genotyped lines that are in all of those."""
    settings = get_settings(name)
    genotypes, phenotypes = (
        read_genotypes(settings["genotypes"]),
        read_phenotypes([settings["phenotypes"]], traits=[trait]),
    )
    keys = phenotypes.keys[phenotypes.values[trait].notna() & phenotypes.keys["line"].isin(genotypes.lines)]
    sizes = keys.groupby("environment")["line"].transform("size")
    keys = keys[sizes > 0.9 * sizes.max()]
    keys = keys[keys.groupby("line")["environment"].transform("nunique") == keys["environment"].nunique()]
    return _select_genotypes(genotypes, keys["line"]), Phenotypes(keys, phenotypes.values.loc[keys.index])


def _select_genotypes(genotypes: Genotypes, names: pd.Series) -> Genotypes:
    mask, columns = genotypes.lines.isin(names), subsample_evenly(np.arange(len(genotypes.markers)), _MAX_MARKER_COUNT)
    markers = genotypes.markers.iloc[columns].reset_index(drop=True)
    return Genotypes(genotypes.lines[mask], markers, genotypes.dosages[mask][:, columns], source=genotypes.source)


def _divide_environments(
    phenotypes: Phenotypes, first_count: int, rng: np.random.Generator
) -> tuple[Phenotypes, pd.Series]:
    """Return random environments as the two stages, and each line's standardised mean in all the others."""
    keys, values = phenotypes.keys, phenotypes.values.iloc[:, 0]
    stages = [f"first {index}" for index in range(first_count)]
    stages += [f"second {index}" for index in range(_SECOND_STAGE_SITE_COUNT)]
    names = keys["environment"].map(dict(zip(rng.permutation(keys["environment"].unique()), stages, strict=False)))
    by_environment = values.groupby(keys["environment"])
    standardised = (values - by_environment.transform("mean")) / by_environment.transform("std")
    staged_keys = keys.assign(environment=names, year="", region="", location="")[names.notna()]
    staged = Phenotypes(staged_keys.reset_index(drop=True), phenotypes.values[names.notna()].reset_index(drop=True))
    return staged, standardised[names.isna()].groupby(keys["line"]).mean()


if __name__ == "__main__":
    main()
