"""Which lines are best, where, and how sure is that?"""

from fieldcast.pipelines.predict.pipeline import create_pipeline

__all__ = ["create_pipeline"]
