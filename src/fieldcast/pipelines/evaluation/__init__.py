"""Score, plot and log stored predictions again."""

from fieldcast.pipelines.evaluation.pipeline import create_pipeline

__all__ = ["create_pipeline"]
