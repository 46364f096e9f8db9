"""Every model as a scikit-learn estimator. Neither Kedro nor MLflow is imported.

`X` is lines × markers, with NaN for a missing call. The columns of a DataFrame are matched by name.
"""

from fieldcast.estimators.base import Mean
from fieldcast.estimators.mixed import GBLUP, Auto, GBLUP_Ad
from fieldcast.estimators.penalised import (
    ENet,
    Lasso,
    Ridge,
    WENet,
    WENet_authors,
    WLasso,
    WLasso_authors,
    WRidge,
    WRidge_authors,
)

__all__ = [
    "GBLUP",
    "Auto",
    "ENet",
    "GBLUP_Ad",
    "Lasso",
    "Mean",
    "Ridge",
    "WENet",
    "WENet_authors",
    "WLasso",
    "WLasso_authors",
    "WRidge",
    "WRidge_authors",
]
