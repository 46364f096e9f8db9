"""Kedro's configuration loader, extended to validate the settings and to pass them to the catalog."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from kedro.config import MissingConfigException, OmegaConfigLoader
from kedro.framework.project import pipelines
from kedro.io import CatalogConfigResolver, DataCatalog
from omegaconf.errors import OmegaConfBaseException
from pydantic_core import to_jsonable_python

from fieldcast.command_errors import CommandError
from fieldcast.config.settings import INPUT_DATASETS, Settings
from fieldcast.datasets.inputs import LOAD_ARG_KEYS
from fieldcast.errors import InputError
from fieldcast.locations import EXAMPLE_INPUTS, get_data_directory, get_state_directory
from fieldcast.parameters.globs import expand_globs
from fieldcast.parameters.name_lists import expand_name_lists
from fieldcast.parameters.nested import map_strings, merge_settings
from fieldcast.parameters.study_file import parse_yaml
from fieldcast.parameters.validation import SETTING_KEYS, format_unknown_key, read_settings, resembles_setting

logger = logging.getLogger(__name__)

# OmegaConf interprets `${...}` and dataset factories interpret `{...}`. While they run, the braces in a user's names
# and paths are replaced by Unicode noncharacters.
_BRACES, _MASKS = "{}", "\ufdd0\ufdd1"


class StudyConfigLoader(OmegaConfigLoader):
    """Validates the parameters, and exposes them to the catalog as globals.

    The globals `output`, `data` and `state` are the absolute paths of the results, the data layers and the checkpoints.

    Attributes:
        settings: The validated settings, including input files that only the catalog names.
    """

    settings: Settings

    def __init__(
        self, conf_source: str, env: str | None = None, runtime_params: dict[str, Any] | None = None, **options: Any
    ):
        if env is None and not Path(conf_source, options["default_run_env"]).is_dir():
            options["default_run_env"] = options["base_env"]
        overrides = to_jsonable_python(merge_settings({}, runtime_params or {}), fallback=_convert_to_builtin)
        try:
            # OmegaConf accepts a repeated numeric key, and its errors do not name the file.
            for environment in {options["base_env"], env or options["default_run_env"]}:
                for path in Path(conf_source, environment).rglob("[!.]*.y*ml"):
                    parse_yaml(path.read_bytes(), str(path))
            super().__init__(conf_source, env, _mask_braces(overrides), **options)
            self._load_study()
        except (ValueError, MissingConfigException, OmegaConfBaseException, yaml.YAMLError) as error:
            raise CommandError(error) from None

    def check_custom_parameters(self, node_inputs: Collection[str]) -> None:
        """Raise an `InputError` for a top-level key that is neither a setting nor a parameter of the user's own.

        Args:
            node_inputs: The names of the datasets that the registered pipelines load.
        """
        used = {name.removeprefix("params:").split(".")[0] for name in node_inputs if name.startswith("params:")}
        used |= self._interpolated_keys
        for key, value in self["parameters"].items():
            is_undeclared = key in self.runtime_params and key not in self._declared_keys
            if key not in SETTING_KEYS | used and (is_undeclared or resembles_setting(str(key))):
                raise InputError(format_unknown_key(str(key), value))

    def _load_study(self) -> None:
        parameters = _unmask_braces(self["parameters"])
        self._interpolated_keys = set(self._runtime_params_hits)
        self._declared_keys = self._read_declared_keys() if self.runtime_params.keys() - SETTING_KEYS else set()
        self.settings = read_settings({key: value for key, value in parameters.items() if key in SETTING_KEYS})
        output = self.settings.output.absolute()
        directories = {"output": output, "data": get_data_directory(output), "state": get_state_directory(output)}
        values = self.settings.model_dump(mode="json") | {key: path.as_posix() for key, path in directories.items()}
        self["globals"] = self["globals"] | _mask_braces(values)
        catalog = _unmask_catalog(self["catalog"])
        self._interpolated_keys = {key.split(".")[0] for key in self._interpolated_keys | self._runtime_params_hits}
        self._assign_input_files(catalog)
        self["catalog"] = catalog
        custom = {key: value for key, value in parameters.items() if key not in SETTING_KEYS}
        self["parameters"] = custom | self.settings.model_dump(mode="json")

    def _assign_input_files(self, catalog: dict[str, Any]) -> None:
        """Take each input from its setting, else from the catalog's `filepath`, and if none is named, the example."""
        values = self.settings.model_dump(mode="json")
        entries = {key: catalog[name] for key, name in INPUT_DATASETS.items() if name in catalog}
        for key, entry in entries.items():
            filepath = entry.get("filepath") or None
            if values[key] and filepath not in (None, values[key]):
                logger.warning("The setting %s overrides the filepath %s in the catalog.", key, filepath)
            values[key] = values[key] or filepath
        if not any(values[key] for key in INPUT_DATASETS):
            values |= EXAMPLE_INPUTS
        self.settings = expand_name_lists(expand_globs(read_settings(values)))
        values = self.settings.model_dump(mode="json")
        for key, entry in entries.items():
            # Kedro leaves the paths in a list relative, so that messages show them as they were typed.
            entry["filepath"] = [values[key]] if isinstance(values[key], str) else values[key] or []
            entry.setdefault("load_args", {name: values[name] for name in LOAD_ARG_KEYS})

    def _read_declared_keys(self) -> set[str]:
        base_files, environment_files, *_ = self._read_raw_config("parameters")
        return {str(key) for config in (base_files | environment_files).values() for key in config}


def _convert_to_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _mask_braces(value: Any) -> Any:
    return map_strings(lambda text: text.translate(str.maketrans(_BRACES, _MASKS)), value, include_keys=True)


def _unmask_braces(value: Any) -> Any:
    return map_strings(lambda text: text.translate(str.maketrans(_MASKS, _BRACES)), value, include_keys=True)


def _unmask_catalog(catalog: dict[str, Any]) -> dict[str, Any]:
    """A dataset factory cannot contain a literal brace, so such factories are expanded for the registered pipelines."""
    factories = {name: entry for name, entry in catalog.items() if CatalogConfigResolver.is_pattern(name)}
    if _unmask_braces(factories) != factories:
        resolver = CatalogConfigResolver(factories, default_runtime_patterns=DataCatalog.default_runtime_patterns)
        names = {name for pipeline in pipelines.values() for name in pipeline.datasets() if ":" not in name}
        expanded = {name: resolver.resolve_pattern(name) for name in names if resolver.match_dataset_pattern(name)}
        catalog = expanded | {name: entry for name, entry in catalog.items() if name not in factories}
    return _unmask_braces(catalog)
