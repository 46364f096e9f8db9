"""The Kedro session of `kedro run`, `fieldcast` and `fieldcast.run`. It does only what a hook cannot do."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession

from fieldcast.command_errors import translate_errors
from fieldcast.config.settings import Settings
from fieldcast.config_loader import StudyConfigLoader
from fieldcast.errors import InputError, require_known
from fieldcast.hooks import RUN_HOOKS

logger = logging.getLogger(__name__)

_FROM_MODEL_SUFFIX = "_from_model"
_NODE_FILTERS = ("tags", "node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs")

# These warnings concern Kedro's internals, and users cannot act on them.
warnings.filterwarnings("ignore", r"register_new_resolver\(\) is deprecated|One or more dataset names contain")


class StudySession(KedroSession):
    """Selects the pipeline for a saved model, handles signals, and reports correctable errors without a traceback."""

    _config_loader: StudyConfigLoader | None = None

    def run(
        self, pipeline_name: str | None = None, pipeline_names: list[str] | None = None, *args: Any, **options: Any
    ) -> dict[str, Any]:
        names = [pipeline_name] if pipeline_name else pipeline_names or ["__default__"]
        with translate_errors(), _handle_interrupts():
            names = _select_pipelines(names, self._get_config_loader().settings)
            _validate_filters(names, options)
            return super().run(None, names, *args, **options)

    def disable_plugin(self, distribution_name: str) -> None:
        """Unregister the hooks of the installed Kedro plugin `distribution_name` from this session."""
        for plugin, distribution in self._hook_manager.list_plugin_distinfo():
            if distribution.project_name == distribution_name and self._hook_manager.is_registered(plugin):
                self._hook_manager.unregister(plugin)

    def _get_config_loader(self) -> StudyConfigLoader:
        if self._config_loader is None:
            loader = super()._get_config_loader()
            assert isinstance(loader, StudyConfigLoader)
            self._config_loader = loader
        return self._config_loader


def _select_pipelines(names: list[str], settings: Settings) -> list[str]:
    require_known("The run", "pipeline", names, list(pipelines))
    if not settings.from_model:
        return names
    variants = {name.removesuffix(_FROM_MODEL_SUFFIX) + _FROM_MODEL_SUFFIX for name in names}
    if not variants <= set(pipelines):
        raise InputError("from_model belongs to the pipelines predict and cross. Run one of them, or omit from_model.")
    if settings.phenotypes:
        raise InputError("--from-model does not refit, so it takes no phenotypes. Omit them, or omit --from-model.")
    return sorted(variants)


def _validate_filters(names: list[str], options: dict[str, Any]) -> None:
    """Raise Kedro's error for a filter that selects no node as an `InputError`."""
    filters = {key: options.get(key) for key in _NODE_FILTERS} | {"node_namespaces": options.get("namespaces")}
    if any(filters.values()):
        try:
            sum((pipelines[name] for name in names[1:]), pipelines[names[0]]).filter(**filters)
        except ValueError as error:
            raise InputError(f"{error} The filter applies to {', '.join(names)}; --pipelines selects others.") from None


@contextmanager
def _handle_interrupts() -> Iterator[None]:
    """Convert SIGTERM to KeyboardInterrupt, and end the run on either. Kedro's hooks see neither."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main_thread else None
    try:
        yield
    except KeyboardInterrupt:
        logger.warning("\nStopped. The same command resumes after the finished folds.")
        raise
    finally:
        RUN_HOOKS.end_run("KILLED")
        if previous_handler is not None:
            signal.signal(signal.SIGTERM, previous_handler)
