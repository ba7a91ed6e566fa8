"""The models as scikit-learn estimators. This needs the ``sklearn`` extra."""

from rdr.sklearn.predictors import RenyiClassifier, RenyiRegressor
from rdr.sklearn.transformer import RenyiTransformer

__all__ = ["RenyiClassifier", "RenyiRegressor", "RenyiTransformer"]
