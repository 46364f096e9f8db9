"""The expected reliability of the candidates' means over the sites of a plan."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.basis import build_basis, select_landmarks
from fieldcast.covariance.kernels import Kernel, create_unit_kernels
from fieldcast.data.population import PopulationSubset
from fieldcast.models.auto import DEFAULT_MAX_RANK
from fieldcast.models.fitted_kernel import FittedKernelModel
from fieldcast.solvers.mixed.equations import Covariances, Design, MixedModelEquations
from fieldcast.solvers.mixed.records import Records
from fieldcast.trial_design.constraints import DesignProblem

# Assumed without phenotypes: moderate values for the yield of one plot, and for sites of one region.
DEFAULT_HERITABILITY = 0.4
DEFAULT_CORRELATION = 0.6
# Time limit on draws × cells. It gives a reliability to about 0.01.
MAX_SIMULATED_CELLS = 200_000
# Time limit: the lines from which a kernel's scale is estimated.
_MAX_SAMPLE_LINES = 1000
# Of conjugate gradients: well below the Monte Carlo error.
_SOLVER_TOLERANCE = 5e-3
# Stands for a variance of 0, which the equations cannot take.
_MIN_VARIANCE = 1e-8


@dataclass(frozen=True, eq=False)
class DesignCovariances:
    """The covariances of the planned plots.

    Attributes:
        kernel: Between lines.
        genetic: Between sites, for one unit of `kernel`.
        line_sds: For each site, the SD of the line effect that `kernel` does not explain.
        errors: The error variance of one plot at each site.
    """

    kernel: Kernel
    genetic: np.ndarray
    line_sds: np.ndarray
    errors: np.ndarray

    @classmethod
    def from_defaults(cls, lines: PopulationSubset, site_count: int) -> DesignCovariances:
        """Return the default heritability and correlation for `site_count` sites, with the kinship of `lines`."""
        sample = lines.population.select(subsample_evenly(lines.indices, _MAX_SAMPLE_LINES))
        correlations = DEFAULT_CORRELATION + (1 - DEFAULT_CORRELATION) * np.eye(site_count)
        errors = np.full(site_count, 1 - DEFAULT_HERITABILITY)
        return cls(
            create_unit_kernels(sample.compute_relationship(sample, ComputationCache()))[0],
            DEFAULT_HERITABILITY * correlations,
            0 * errors,
            errors,
        )

    @classmethod
    def from_fit(cls, fit: FittedKernelModel, columns: np.ndarray) -> DesignCovariances:
        """Return the covariances of the responses of `fit` at `columns`, scaled to a phenotypic variance of 1."""
        genetic = (fit.genetic_covariance + fit.new_environment_covariance)[np.ix_(columns, columns)]
        # A line's own effect at one site says nothing about the other sites, like an error.
        errors = (fit.error_variances + fit.cell_variances)[columns]
        scale = np.sqrt(np.mean(genetic.diagonal() + errors))
        return cls(fit.basis.kernel, genetic / scale**2, fit.line_sds[columns] / scale, errors / scale**2)


class ReliabilityEvaluator:
    """Compares plans of one `problem` on the same trials, simulated from `covariances` with `seed`.

    `max_cells` limits the draws × cells.
    Each site's mean is unknown, and every line is treated as having the mean number of replicates.
    """

    def __init__(
        self, problem: DesignProblem, covariances: DesignCovariances, seed: int, max_cells: int = MAX_SIMULATED_CELLS
    ) -> None:
        self.problem = problem
        lines, cache, site_count = problem.lines, ComputationCache(), len(covariances.errors)
        landmarks = select_landmarks(lines, lines.indices)
        _, self.spectrum = build_basis(
            covariances.kernel, lines, landmarks, cache, max_rank=DEFAULT_MAX_RANK, is_centred=True
        )
        self.genetic = covariances.genetic
        self.line_covariance = np.outer(covariances.line_sds, covariances.line_sds)
        if len(self.spectrum.values) == DEFAULT_MAX_RANK:
            # The variance beyond the truncated spectrum is treated as independent between lines.
            sample = lines.population.select(subsample_evenly(landmarks.indices, _MAX_SAMPLE_LINES))
            kernel = covariances.kernel.compute_block(sample, sample, cache)
            truncated_variance = kernel.diagonal().mean() - kernel.mean() - self.spectrum.values.sum() / len(lines)
            self.line_covariance = self.line_covariance + max(truncated_variance, 0) * self.genetic
        self.errors = covariances.errors / problem.options.mean_replicates
        draw_count = int(np.clip(max_cells // (len(lines) * site_count), 3, 400))
        # In these units, a line's effect is the same at all sites.
        line_sds = covariances.line_sds
        self._scales = line_sds / line_sds.mean() if line_sds.all() else np.ones(site_count)
        self._features = self.spectrum.features
        complete = self._create_equations(np.ones((len(lines), site_count), dtype=bool))
        effects = complete.covariances.scale_noise(complete.design.draw_noise(draw_count, np.random.default_rng(seed)))
        self._values = complete.design.sum_effects(effects)
        self._complete_predictions = self._predict_site_means(complete, self._values)

    def compute_reliability(self, plan_mask: np.ndarray) -> float:
        """Return 1 − PEV / prior variance, each summed over the candidates. `plan_mask` is candidates × sites."""
        prior, explained = self._compute_complete_trial_variances()
        return float(np.clip((explained - self._simulate_missing_cell_loss(plan_mask)) / max(prior, 1e-30), 0, 1))

    def _compute_complete_trial_variances(self) -> tuple[float, float]:
        """Return the candidates' summed prior variance, and the part that a complete trial would explain."""
        candidate_count, line_count = self.problem.candidate_count, len(self.spectrum.vectors)
        # The candidates' squared loadings on each eigenvector. The last entry is for all directions with eigenvalue 0.
        loadings = np.sum(self.spectrum.vectors[:candidate_count] ** 2, axis=0, dtype=float)
        loadings = np.append(loadings, max(candidate_count * (1 - 1 / line_count) - loadings.sum(), 0))
        values = np.append(self.spectrum.values, 0)[:, None]
        ratios, transform = linalg.eigh(self.genetic, self._residual)
        covariance_with_mean = values * self.genetic.mean(axis=1) + self.line_covariance.mean(axis=1)
        explained = np.sum((covariance_with_mean @ transform) ** 2 / (1 + values * ratios), axis=1)
        return loadings @ covariance_with_mean.mean(axis=1), loadings @ explained

    def _simulate_missing_cell_loss(self, plan_mask: np.ndarray) -> float:
        """Return the summed squared change in the candidates' predictions when the unplanted cells are removed."""
        observed_mask = self.problem.append_checks(plan_mask)
        values = self._values[observed_mask.T.ravel()]
        change = self._predict_site_means(self._create_equations(observed_mask), values) - self._complete_predictions
        return float(np.sum(change[: len(plan_mask)] ** 2) / change.shape[1])

    def _create_equations(self, observed_mask: np.ndarray) -> MixedModelEquations:
        records, products = Records.from_mask(observed_mask), np.outer(self._scales, self._scales)
        genetic = self.genetic / products + _MIN_VARIANCE * np.eye(len(products))
        line_variance = max(np.mean(self.line_covariance / products), 0)
        residuals = np.maximum(
            (self._residual / products).diagonal() - line_variance, self.errors / products.diagonal()
        )
        covariances = Covariances(
            genetic=genetic,
            specific=np.linalg.eigvalsh(genetic)[0],
            cohort=_MIN_VARIANCE,
            lines=np.full(records.line_count, line_variance),
            residuals=residuals[records.response_indices],
        )
        return MixedModelEquations(
            Design(records, self._features, np.zeros(records.line_count, dtype=int)), covariances
        )

    def _predict_site_means(self, equations: MixedModelEquations, values: np.ndarray) -> np.ndarray:
        """Return lines × draws: the predictions from the simulated `values`, averaged over the sites."""
        effects = equations.estimate_effects(equations.solve(values, _SOLVER_TOLERANCE))
        weights = (self._scales / len(self._scales)).astype(np.float32)
        return self._features @ (weights @ effects.features).T + weights.sum() * effects.lines

    @property
    def _residual(self) -> np.ndarray:
        return self.line_covariance + np.diag(self.errors)

    def compute_quadratic_approximation(
        self, planted_fraction: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Expand the summed PEV to second order, around a trial with `planted_fraction` of a plot in every cell.

        Returns:
            Each line's linear gain from a plot; the Hessian between two lines' plots at any sites; the additional
            Hessian at one site; and the similarity of each pair of sites, which scales the latter.
        """
        candidate_count, site_count, error = self.problem.candidate_count, len(self.errors), self.errors.mean()
        centring = np.eye(site_count) - 1 / site_count
        contrasts = centring @ self.genetic @ centring
        specific = np.trace(contrasts) / max(site_count - 1, 1)
        values, vectors = np.append(self.spectrum.values, 0), self.spectrum.vectors[:candidate_count]
        common = 1 / (
            1 / (values * self.genetic.mean() + self.line_covariance.mean() + 1e-9)
            + planted_fraction * site_count / error
        )
        local = 1 / (1 / (values * specific + 1e-9) + planted_fraction / error)

        def compose_matrix(spectrum: np.ndarray) -> np.ndarray:
            result = (vectors * (spectrum[:-1] - spectrum[-1]).astype(np.float32)) @ vectors.T
            result.flat[:: candidate_count + 1] += spectrum[-1]
            return result

        squared, line_hessian, site_hessian = compose_matrix(common**2), compose_matrix(common), compose_matrix(local)
        line_hessian *= squared
        site_hessian *= squared
        return squared.diagonal() * error, line_hessian, site_hessian, contrasts / max(specific, 1e-9)
