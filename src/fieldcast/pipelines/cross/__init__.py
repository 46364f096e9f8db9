"""Which crosses should I make?"""

from fieldcast.pipelines.cross.pipeline import create_pipeline

__all__ = ["create_pipeline"]
