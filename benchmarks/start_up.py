"""Each pipeline on the bundled example, beside importing Kedro and MLflow and nothing else."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, format_seconds, measure_command, run_fieldcast

CHECKOUT = Path(__file__).parents[1]
PIPELINES = ["ingestion", "mismatch", "sparse_testing", "evaluation", "predict", "design"]


def run(directory: Path) -> Iterator[Row]:
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{directory / 'mlflow.db'}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    scripts = Path(sys.executable).parent
    first = measure_command(
        [scripts / "fieldcast", "mismatch"], directory, NUMBA_CACHE_DIR=str(directory / "compiled"), **store
    )
    yield Row(
        "The first mismatch run ever: compiles the solver, creates the MLflow store",
        f"{format_seconds(first.wall)} wall",
    )
    imports = [sys.executable, "-c", "import kedro.framework.session, mlflow"]
    import_seconds = min(measure_command(imports, directory, **store).wall for _ in range(3))
    for name in PIPELINES:
        costs = {
            "fieldcast": run_fieldcast(directory, name),
            "kedro run": measure_command(
                [scripts / "kedro", "run", f"--pipelines={name}", f"--params=output={directory}"], CHECKOUT, **store
            ),
            "Python": measure_command(
                [sys.executable, "-c", f"import fieldcast; fieldcast.run({name!r}, output='.')"], directory
            ),
        }
        walls = ", ".join(f"{way} {format_seconds(cost.wall)}" for way, cost in costs.items())
        yield Row(
            f"{name} on the example, wall time",
            walls,
            f"the imports {format_seconds(import_seconds)}",
            f"{costs['fieldcast'].wall / import_seconds:.1f}x the time",
        )
