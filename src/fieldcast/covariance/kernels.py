"""Covariance functions between lines, which compose by `+` and `*`."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.data.population import ADDITIVE, PopulationSubset

# The RBF kernel is exp(−2) at the mean squared distance. Chosen by validation on simulated and public trials.
RBF_DECAY_AT_MEAN_DISTANCE = 2.0
_LINES_PER_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class LinePairs:
    """All pairs of `rows` and `columns`. The terms of a kernel share its relationship `blocks`, by name."""

    rows: PopulationSubset
    columns: PopulationSubset
    cache: ComputationCache
    blocks: dict[str, np.ndarray] = field(default_factory=dict)

    def get_block(self, relationship_name: str) -> np.ndarray:
        """Return rows × columns of a relationship. The caller must not modify it."""
        if relationship_name not in self.blocks:
            self.blocks[relationship_name] = self.rows.compute_relationship(self.columns, self.cache, relationship_name)
        return self.blocks[relationship_name]


class Kernel(ABC):
    """A covariance function. A subclass is a frozen dataclass, and saved models store it under its `type_name`."""

    type_name: ClassVar[str]
    _types: ClassVar[dict[str, type[Kernel]]] = {}

    def __init_subclass__(cls) -> None:
        if "type_name" in vars(cls):
            Kernel._types[cls.type_name] = cls

    def __add__(self, other: Kernel) -> Kernel:
        return SumKernel((self, other))

    def __mul__(self, other: Kernel) -> Kernel:
        return ProductKernel((self, other))

    @abstractmethod
    def evaluate(self, pairs: LinePairs) -> np.ndarray:
        """Return the kernel of `pairs` as a new array of rows × columns."""

    @abstractmethod
    def compute_diagonal(self, lines: PopulationSubset) -> np.ndarray:
        """Return the kernel of each of `lines` with itself."""

    @abstractmethod
    def get_parameters(self) -> dict[str, Any]:
        """Return the JSON values that `from_parameters` restores the kernel from. The keys are a stored format."""

    @classmethod
    def from_parameters(cls, parameters: dict[str, Any]) -> Self:
        """Restore a kernel from the result of `get_parameters`."""
        return cls(**parameters)

    @abstractmethod
    def scale(self, factor: float) -> Self:
        """Return this kernel times `factor`."""

    @property
    def family_variance(self) -> float:
        """The variance that the lines of one family share."""
        return 0.0

    @property
    def unlabelled_variance(self) -> float:
        """The family variance of a new line whose family is unknown."""
        return 0.0

    def compute_block(self, rows: PopulationSubset, columns: PopulationSubset, cache: ComputationCache) -> np.ndarray:
        """Return the kernel between `rows` and `columns`, with temporary arrays for few rows at a time."""
        first = self.evaluate(LinePairs(rows[:_LINES_PER_BLOCK], columns, cache))
        if len(rows) <= _LINES_PER_BLOCK:
            return first
        block = np.empty((len(rows), len(columns)), dtype=first.dtype)
        block[:_LINES_PER_BLOCK] = first
        for start in range(_LINES_PER_BLOCK, len(rows), _LINES_PER_BLOCK):
            part = slice(start, start + _LINES_PER_BLOCK)
            block[part] = self.evaluate(LinePairs(rows[part], columns, cache))
        return block

    def serialize(self) -> dict[str, Any]:
        """Return the kernel's type and parameters as JSON values."""
        return {"type": self.type_name, "parameters": self.get_parameters()}

    @staticmethod
    def deserialize(serialized: dict[str, Any]) -> Kernel:
        """Restore a kernel from the result of `serialize`."""
        return Kernel._types[serialized["type"]].from_parameters(serialized["parameters"])


@dataclass(frozen=True)
class _WeightedKernel(Kernel):
    weight: float

    def scale(self, factor: float) -> Self:
        return replace(self, weight=factor * self.weight)


@dataclass(frozen=True)
class LinearKernel(_WeightedKernel):
    """K_ij = weight × G_ij, for the relationship G."""

    type_name = "linear"
    weight: float = 1.0
    relationship: str = ADDITIVE

    def evaluate(self, pairs: LinePairs) -> np.ndarray:
        return self.weight * pairs.get_block(self.relationship)

    def compute_diagonal(self, lines: PopulationSubset) -> np.ndarray:
        return self.weight * lines.get_diagonal(self.relationship)

    def get_parameters(self) -> dict[str, Any]:
        return {"weight": self.weight, "relationship": self.relationship}


@dataclass(frozen=True)
class RbfKernel(_WeightedKernel):
    """K_ij = weight × exp(−decay × (G_ii + G_jj − 2 G_ij)), the Gaussian kernel of the relationship G."""

    type_name = "rbf"
    decay: float
    relationship: str = ADDITIVE

    def evaluate(self, pairs: LinePairs) -> np.ndarray:
        block = 2 * pairs.get_block(self.relationship)
        block -= pairs.rows.get_diagonal(self.relationship)[:, None]
        block -= pairs.columns.get_diagonal(self.relationship)
        block *= self.decay
        np.exp(block, out=block)
        block *= self.weight
        return block

    def compute_diagonal(self, lines: PopulationSubset) -> np.ndarray:
        return np.full(len(lines), self.weight, dtype=np.float32)

    def get_parameters(self) -> dict[str, Any]:
        return {"weight": self.weight, "decay": self.decay, "relationship": self.relationship}


@dataclass(frozen=True)
class FamilyKernel(Kernel):
    """K_ij = weight if lines i and j are in one family. `unlabelled_weight` is the `unlabelled_variance`."""

    type_name = "family"
    weight: float
    unlabelled_weight: float = 0.0

    @property
    def family_variance(self) -> float:
        return self.weight

    @property
    def unlabelled_variance(self) -> float:
        return self.unlabelled_weight

    def evaluate(self, pairs: LinePairs) -> np.ndarray:
        codes = pd.factorize(np.concatenate([[""], pairs.rows.families, pairs.columns.families]))[0][1:]
        row_codes, column_codes = np.split(codes, [len(pairs.rows)])
        is_same_family = row_codes[:, None] == np.where(column_codes == 0, -1, column_codes)
        return is_same_family * np.float32(self.weight)

    def compute_diagonal(self, lines: PopulationSubset) -> np.ndarray:
        return self.weight * (lines.families != "")

    def scale(self, factor: float) -> Self:
        return replace(self, weight=factor * self.weight, unlabelled_weight=factor * self.unlabelled_weight)

    def get_parameters(self) -> dict[str, Any]:
        return {"weight": self.weight, "unlabelled_weight": self.unlabelled_weight}


@dataclass(frozen=True)
class _CompositeKernel(Kernel):
    combine: ClassVar[Any]
    terms: tuple[Kernel, ...]

    def evaluate(self, pairs: LinePairs) -> np.ndarray:
        return reduce(self.combine, (term.evaluate(pairs) for term in self.terms))

    def compute_diagonal(self, lines: PopulationSubset) -> np.ndarray:
        return reduce(self.combine, (term.compute_diagonal(lines) for term in self.terms))

    def get_parameters(self) -> dict[str, Any]:
        return {"terms": [term.serialize() for term in self.terms]}

    @classmethod
    def from_parameters(cls, parameters: dict[str, Any]) -> Self:
        return cls(tuple(map(Kernel.deserialize, parameters["terms"])))


class SumKernel(_CompositeKernel):
    """The sum of its `terms`."""

    type_name = "sum"
    combine = operator.add

    def scale(self, factor: float) -> Self:
        return replace(self, terms=tuple(term.scale(factor) for term in self.terms))

    @property
    def family_variance(self) -> float:
        return sum(term.family_variance for term in self.terms)

    @property
    def unlabelled_variance(self) -> float:
        return sum(term.unlabelled_variance for term in self.terms)


class ProductKernel(_CompositeKernel):
    """The element-wise product of its `terms`."""

    type_name = "product"
    combine = operator.mul

    def scale(self, factor: float) -> Self:
        return replace(self, terms=(self.terms[0].scale(factor), *self.terms[1:]))


def create_unit_kernels(kinship: np.ndarray) -> tuple[LinearKernel, RbfKernel]:
    """Return a linear and an RBF kernel that each have variance 1 among the lines of the square `kinship`."""
    distances = kinship.diagonal()[:, None] + kinship.diagonal() - 2 * kinship
    mean_distance = max(float(distances.mean()), 1e-6)
    decay = RBF_DECAY_AT_MEAN_DISTANCE / mean_distance
    variance = max(1 - float(np.exp(distances * -decay).mean()), 1e-3)
    return LinearKernel(2 / mean_distance), RbfKernel(1 / variance, decay)
