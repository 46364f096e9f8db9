"""Datasets and models from simulated programmes."""

from dataclasses import replace

from benchmarks.in_memory import ingest
from fieldcast.data.directions import infer_directions
from fieldcast.data.markers import Markers
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.execution.runner import run_batches
from fieldcast.models.training import select_candidates, train_model


def ingest_simulation(simulation):
    return ingest(simulation.genotypes, simulation.phenotypes)


def train_on_simulation(simulation, model_name="Auto", new_environments=()):
    """Return the model, and every line as its candidates."""
    dataset = ingest_simulation(simulation)
    model = train_model(model_name, dataset, dataset.traits, new_environments, seed=1)
    return replace(model, directions=infer_directions(dataset.traits, {}, ())), select_candidates(
        dataset, dataset.traits
    )


def run_plan(dataset, plan):
    return collect_results(dataset, plan.tasks, [run_batches(BatchRunner(dataset, plan), jobs=1)])


def compute_kinship(genotypes):
    return Markers.from_genotypes(genotypes).compute_kinship()


def get_true_values(simulation, dataset):
    """Return the true yields as lines × environments, in the order of `dataset`."""
    truth = simulation.phenotypes.keys.assign(value=simulation.genetic_values["yield"])
    table = truth.pivot(index="line", columns="environment", values="value")
    return table.loc[dataset.population.names, dataset.environments.index].to_numpy()


def compute_true_means(simulation, trait):
    """Return each line's true genetic value, averaged over the environments."""
    return simulation.genetic_values[trait].groupby(simulation.phenotypes.keys["line"]).mean()


def transform_values(phenotypes, rows, transform):
    values = phenotypes.values.copy()
    values.loc[rows] = transform(values.loc[rows])
    return replace(phenotypes, values=values)
