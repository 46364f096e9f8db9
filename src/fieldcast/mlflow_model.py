"""The pyfunc loader of a saved model. Every logged model stores this module's path, so it must not move."""

from pathlib import Path
from typing import Any

import pandas as pd

from fieldcast.api import predict
from fieldcast.io.model_storage import load_model


class _Predictor:
    def __init__(self, model_directory: str) -> None:
        self.model = load_model(model_directory)

    def predict(self, model_input: pd.DataFrame | str | Path, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return the predictions for `model_input`, a marker table or a genotype file's path. `params` is unused."""
        return predict(self.model, model_input)


def _load_pyfunc(data_path: str) -> _Predictor:
    """The entry point that `mlflow.pyfunc.load_model` calls with the saved model's directory."""
    return _Predictor(data_path)
