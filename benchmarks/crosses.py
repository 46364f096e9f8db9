"""Cross prediction beside PopVar, on held-out real families, at scale, and over simulated cycles of selection."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data_sets import SHARED, get_arguments, get_settings, load_dataset
from benchmarks.in_memory import ingest
from benchmarks.measuring import Row, compare_speed, measure_cpu_time, run_fieldcast, time_r_script
from fieldcast.config.cross import CrossOptions
from fieldcast.config.predict import PredictOptions
from fieldcast.crossing.linkage import Linkage
from fieldcast.crossing.parents import list_candidate_crosses
from fieldcast.crossing.usefulness import predict_crosses
from fieldcast.data.example import write_crossing_tables, write_tables
from fieldcast.data.simulation import simulate
from fieldcast.io.genetic_map import read_genetic_map
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.models.training import select_candidates, train_model
from fieldcast.preprocessing.marker_positions import locate_markers
from fieldcast.selection.breeding_values import AdditiveModel
from fieldcast.solvers.threads import limit_to_one_thread

# PopVar's time is linear in the number of crosses, so it runs on those of this many parents.
_POPVAR_PARENT_COUNT = 30
_MINIMUM_CORRELATIONS = {"yield": 0.75, "height": 0.5, "protein": 0.45}


def run(directory: Path) -> Iterator[Row]:
    yield from compare_with_popvar(directory)
    yield from predict_soynam_families()
    yield measure_scale(directory)


def compare_with_popvar(directory: Path) -> Iterator[Row]:
    """Both sides get the same marker effects. fieldcast also computes `sd_total`, and PopVar trait correlations."""
    dataset, map_path = load_dataset("barley_popvar", "Yield"), SHARED / "data" / "barley_popvar" / "map.csv.gz"
    model, lines = train_model("Auto", dataset, dataset.traits), select_candidates(dataset, dataset.traits).lines
    effects = AdditiveModel(model, PredictOptions()).estimate_marker_effects(np.random.default_rng(0))
    positions = locate_markers(model.reference.markers.table, read_genetic_map(map_path))
    crosses = list_candidate_crosses(lines, np.zeros(len(lines)), None, CrossOptions(progeny="dh"))
    with limit_to_one_thread():
        seconds = measure_cpu_time(
            lambda: predict_crosses(crosses, effects, {"Yield": 1}, Linkage.from_positions(positions), 0.1)
        )
    positions[["marker", "chromosome", "position_cm"]].assign(Yield=effects["Yield"].effects).to_csv(
        directory / "effects.csv", index=False
    )
    dosages = crosses.markers.centre_dosages(np.arange(_POPVAR_PARENT_COUNT)) + crosses.markers.means
    pd.DataFrame(dosages, crosses.parents[:_POPVAR_PARENT_COUNT], positions["marker"]).to_csv(directory / "parents.csv")
    count = len(crosses.female_indices)
    peer_seconds = (
        time_r_script("popvar.R", directory) * count / (_POPVAR_PARENT_COUNT * (_POPVAR_PARENT_COUNT - 1) / 2)
    )
    yield compare_speed(f"All {count:,} crosses of barley_popvar, one trait", seconds, "PopVar about", peer_seconds, 10)
    cost = run_fieldcast(directory, "cross", *get_arguments("barley_popvar"), "--trait", "Yield", "--map", map_path)
    yield Row("The same through the command, with reading, training and the plan", str(cost))


def predict_soynam_families() -> Iterator[Row]:
    """In 2012, row i of the crosses with known parents is held out in fold i mod 5."""
    settings, data_directory = get_settings("soynam"), SHARED / "data" / "soynam"
    families = pd.read_csv(data_directory / "crosses.csv.gz", dtype="str").query("sure == 'True'").reset_index()
    genotypes, genetic_map = read_genotypes(settings["genotypes"]), read_genetic_map(data_directory / "map.csv.gz")
    phenotypes = read_phenotypes([settings["phenotypes"]], traits=list(_MINIMUM_CORRELATIONS))
    keys, values = (table[phenotypes.keys["year"] == "2012"] for table in (phenotypes.keys, phenotypes.values))
    deviations = values - values.groupby(keys["environment"]).transform("mean")
    observed = deviations.groupby([keys["family"], keys["line"]]).mean().groupby("family").agg(["mean", "std"])
    tables = []
    for _, pairs in families.groupby(families.index % 5):
        is_training = ~keys["family"].isin(pairs["family"])
        dataset = ingest(genotypes, replace(phenotypes, keys=keys[is_training], values=values[is_training]))
        model, lines = train_model("Auto", dataset, dataset.traits), select_candidates(dataset, []).lines
        crosses = list_candidate_crosses(
            lines, np.zeros(len(lines)), pairs.assign(location=""), CrossOptions(progeny="ril")
        )
        linkage = Linkage.from_positions(locate_markers(model.reference.markers.table, genetic_map))
        table = predict_crosses(
            crosses, AdditiveModel(model, PredictOptions()).estimate_marker_effects(), {}, linkage, 0.1
        )
        tables.append(table.astype({"male": "str"}).merge(pairs[["male", "family"]]))
    predicted = pd.concat(tables).set_index(["trait", "family"])
    for trait, minimum in _MINIMUM_CORRELATIONS.items():
        of_means, of_sds = (
            predicted.loc[trait, name].corr(observed[trait, other]) for name, other in (("mean", "mean"), ("sd", "std"))
        )
        yield Row(
            f"cor of held-out soynam families' means and SDs: {trait}",
            f"{of_means:.3f}, {of_sds:.2f}",
            target=f"{minimum} for means",
            met=of_means >= minimum,
        )


def measure_scale(directory: Path) -> Row:
    simulation = simulate(families=20, family_size=50, markers=10_000, regions=1, traits=1, seed=14)
    markers, phenotypes = write_tables(simulation, directory)
    inputs = [
        "--genotypes",
        markers,
        "--phenotypes",
        phenotypes,
        "--map",
        write_crossing_tables(simulation, directory)[2],
    ]
    cost = run_fieldcast(directory, "cross", *inputs, "--set", "qc.maf=0")
    return Row(
        "All crosses of 1,000 parents × 10,000 markers (simulated)", str(cost), target="4 GB", met=cost.gigabytes < 4
    )
