"""The base class of datasets whose subclasses inherit their constructor."""

from typing import Any

from kedro.io import AbstractDataset


class BaseDataset(AbstractDataset):
    """Kedro records the arguments of an inherited constructor as `args` and `kwargs`. This class lists them by name."""

    def _init_config(self) -> dict[str, Any]:
        config = super()._init_config()
        config |= config.pop("kwargs", {})
        return {key: value for key, value in config.items() if key not in ("args", "metadata")}
