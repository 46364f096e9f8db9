"""The uncertainty of the total genetic variance, from a normal likelihood and a spike-and-slab prior.

The variance is 0, or else exponential (Mitchell and Beauchamp 1988, Journal of the American Statistical Association
83, 1023–1032). Given that it is not 0, its posterior is a truncated normal distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from fieldcast.solvers.mixed.variance_model import GeneticLikelihood

# The prior probability that a trait is heritable in the data. A convention: even odds.
HERITABLE_PRIOR = 0.5
# If it is, the prior mean of its genetic variance, typical of standardised yield trials.
HERITABLE_VARIANCE_MEAN = 0.4
# Beyond this, the likelihood of a standardised variance is flat, and the formulas lose precision.
_MAX_STANDARD_ERROR = 10.0


@dataclass(frozen=True)
class VariancePosterior:
    """What the uncertainty of the genetic variance adds to that of the predictions.

    Attributes:
        heritable_probability: That the variance is not 0.
        undetected_variance: How far its posterior mean, if it is not 0, exceeds its estimate. The predictions do not
            use it, so it adds to their errors. It is 0 where the estimate is several standard errors from 0.
        log_ratio_sd: The posterior SD of log(genetic variance / residual variance), to first order.
    """

    heritable_probability: float
    undetected_variance: float
    log_ratio_sd: float


def compute_variance_posterior(likelihood: GeneticLikelihood) -> VariancePosterior:
    """Combine `likelihood` with the prior."""
    scale = min(likelihood.standard_error, _MAX_STANDARD_ERROR)
    rate = scale / HERITABLE_VARIANCE_MEAN
    location = likelihood.maximum / likelihood.standard_error - rate
    # The inverse Mills ratio φ / Φ. It underflows to 0 for a large location.
    mills_ratio = np.sqrt(2 / np.pi) / special.erfcx(-location / np.sqrt(2))
    mean = scale * (location + mills_ratio)
    sd = scale * np.sqrt(max(1 - mills_ratio * (location + mills_ratio), 0))
    return VariancePosterior(
        heritable_probability=float(
            HERITABLE_PRIOR * rate / (HERITABLE_PRIOR * rate + (1 - HERITABLE_PRIOR) * mills_ratio)
        ),
        undetected_variance=float(np.clip(mean - max(likelihood.maximum, 0), 0, HERITABLE_VARIANCE_MEAN)),
        log_ratio_sd=float(sd * likelihood.log_ratio_slope),
    )
