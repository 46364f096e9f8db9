"""Kedro's project settings. The settings of a study are in `fieldcast.config.settings`."""

from fieldcast.imports import suspend_gc

with suspend_gc():
    from fieldcast.config_loader import StudyConfigLoader
    from fieldcast.hooks import RUN_HOOKS
    from fieldcast.session import StudySession

HOOKS = (RUN_HOOKS,)
SESSION_CLASS = StudySession
CONFIG_LOADER_CLASS = StudyConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    "merge_strategy": {"parameters": "soft"},
}
# Breeding data is confidential.
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
