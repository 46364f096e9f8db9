"""With this many plots, which lines go to which site?"""

from fieldcast.pipelines.design.pipeline import create_pipeline

__all__ = ["create_pipeline"]
