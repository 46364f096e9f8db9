"""Paths of the bundled files, which are inside the package when it is installed, and otherwise in the checkout."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parent
_IS_INSTALLED = (PACKAGE / "conf").is_dir()

CONF = PACKAGE / "conf" if _IS_INSTALLED else PACKAGE.parents[1] / "conf"
EXAMPLE = PACKAGE / "example_files" if _IS_INSTALLED else PACKAGE.parents[1] / "data" / "01_raw" / "example"
EXAMPLE_INPUTS = {
    "genotypes": EXAMPLE / "simulated_markers.csv",
    "phenotypes": EXAMPLE / "simulated_phenotypes.csv",
    "map": EXAMPLE / "simulated_map.csv",
}
DEFAULT_OUTPUT = Path("data/08_reporting")


def expand_user(path: str | Path) -> Path:
    """Expand a leading ~ in `path`. Unlike `Path.expanduser`, accept a file name such as ~trial.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def get_state_directory(output_directory: Path) -> Path:
    """Return the directory for the lock, checkpoints and records of the runs that write to `output_directory`."""
    return output_directory / ".fieldcast"


def get_data_directory(output_directory: Path) -> Path:
    """Return the parent of the data layers. No two output directories share one, so their runs can be concurrent."""
    is_reporting_layer = output_directory.parts[-2:] == DEFAULT_OUTPUT.parts
    return output_directory.parent if is_reporting_layer else get_state_directory(output_directory) / "data"
