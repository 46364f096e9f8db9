from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import train_on_simulation

from fieldcast.data.simulation import simulate
from fieldcast.io.model_storage import save_model


@pytest.fixture(scope="session")
def simulation():
    return simulate(families=4, family_size=15, markers=160, regions=1, untested_families=1, seed=7)


@pytest.fixture(scope="session")
def get_saved_model(simulation, tmp_path_factory):
    """Return a function that trains and saves the named model once, and returns its directory."""
    directories = {}

    def get_model_directory(name="Auto"):
        if name not in directories:
            directories[name] = tmp_path_factory.mktemp("saved") / "model"
            save_model(train_on_simulation(simulation, name)[0], directories[name])
        return directories[name]

    return get_model_directory


@pytest.fixture(scope="session")
def new_genotypes(simulation):
    """The untested family, under names that training never saw."""
    genotypes = simulation.genotypes
    names = pd.Index([f"new{number:02d}" for number in range(15)])
    return replace(genotypes, lines=names, dosages=genotypes.dosages[-15:])


@pytest.fixture
def new_lines(new_genotypes):
    """The same as a plain table of dosages."""
    dosages = np.where(new_genotypes.dosages < 0, np.nan, new_genotypes.dosages)
    return pd.DataFrame(dosages, new_genotypes.lines, new_genotypes.markers["marker"])
