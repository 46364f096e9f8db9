"""Phenotype files as breeders keep them and as their databases export them."""

from fieldcast.io.phenotypes.reader import read_phenotypes

__all__ = ["read_phenotypes"]
