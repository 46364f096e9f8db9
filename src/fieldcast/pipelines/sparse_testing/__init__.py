"""How few lines can I plant, and which other trials help?"""

from fieldcast.pipelines.sparse_testing.pipeline import create_pipeline

__all__ = ["create_pipeline"]
