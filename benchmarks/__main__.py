"""python -m benchmarks [PART]... prints the results and writes them to docs/benchmarks.csv."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks.measuring import Row

PARTS = [
    "accuracy",
    "trial_designs",
    "forward",
    "traits",
    "panels",
    "relatives",
    "plans",
    "crosses",
    "recurrent_selection",
    "penalised",
    "mixed",
    "reading",
    "start_up",
    "scale",
    "soynam",
    "soynam_studies",
]
RESULTS_PATH = Path(__file__).parents[1] / "docs" / "benchmarks.csv"
COLUMNS = ["part", "work", "fieldcast", "peer", "ratio_or_gain", "target", "verdict"]


def format_row(part: str, row: Row) -> list[str]:
    """Return the values of `COLUMNS`."""
    verdict = "" if row.met is None else "met" if row.met else "missed"
    return [part, row.work, row.fieldcast_value, row.peer, row.result, row.target, verdict]


def write_rows(part: str, rows: list[list[str]]) -> None:
    """Replace the stored rows of `part`, and keep those of the other parts."""
    stored = pd.read_csv(RESULTS_PATH, dtype="str", keep_default_na=False)
    table = pd.concat([stored[stored["part"] != part], pd.DataFrame(rows, columns=COLUMNS)])
    table.sort_values("part", key=lambda names: names.map(PARTS.index), kind="stable").to_csv(RESULTS_PATH, index=False)


def main(parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"There is no part {min(unknown)!r}. The parts are {', '.join(PARTS)}.")
    for part in parts or PARTS:
        rows = []
        with tempfile.TemporaryDirectory() as directory:
            for row in import_module(f"benchmarks.{part}").run(Path(directory)):
                rows.append(format_row(part, row))
                print(" | ".join(rows[-1]), flush=True)
        write_rows(part, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
