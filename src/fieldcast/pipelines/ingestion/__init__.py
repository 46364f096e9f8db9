"""Are my files sound, and what did QC drop?"""

from fieldcast.pipelines.ingestion.pipeline import create_pipeline

__all__ = ["create_pipeline"]
