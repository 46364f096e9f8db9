"""Compute the genomic kinship that the mixed models share."""

from fieldcast.pipelines.kinship.pipeline import create_pipeline

__all__ = ["create_pipeline"]
