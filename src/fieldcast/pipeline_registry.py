"""Registers each package in `pipelines` with its prerequisites, so that any pipeline can be the first to run."""

from functools import cache

from kedro.framework.project import find_pipelines, pipelines
from kedro.pipeline import Pipeline

from fieldcast.imports import suspend_gc

with suspend_gc():
    from fieldcast.pipelines import cross, predict


def register_pipelines() -> dict[str, Pipeline]:
    """Return the pipelines by name."""
    return dict(_build_registry())


@cache
def _build_registry() -> dict[str, Pipeline]:
    # Otherwise Kedro finds only the requested pipelines, without their prerequisites.
    pipelines.set_requested(None)
    found = {name: each for name, each in sorted(find_pipelines(raise_errors=True).items()) if name != "__default__"}
    registry = {name: _add_prerequisites(pipeline, list(found.values())) for name, pipeline in found.items()}
    return {
        "__default__": registry["mismatch"] + registry["sparse_testing"],
        **registry,
        "predict_from_model": predict.pipeline.create_saved_model_pipeline(),
        "cross_from_model": cross.pipeline.create_saved_model_pipeline(),
    }


def _add_prerequisites(pipeline: Pipeline, candidates: list[Pipeline]) -> Pipeline:
    while inputs := pipeline.inputs():
        producers = [each for each in candidates if each.all_outputs() & inputs]
        if not producers:
            break
        pipeline = Pipeline([pipeline, *producers])
    return pipeline
