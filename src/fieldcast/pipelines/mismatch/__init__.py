"""How well can a family that was never in the field be predicted?"""

from fieldcast.pipelines.mismatch.pipeline import create_pipeline

__all__ = ["create_pipeline"]
