"""`fit`, `evaluate` and `predict`, in scikit-learn's manner.

`core` runs a model function in its three modes, on the graph that `building` makes. `fitting` and `ready_made` are
rayflow's interface to it, and `estimator` and `contrib` TF1's. `tables` checks data, `batches` cuts it up, and
`predictions` puts the results together.
"""

from rayflow import _lazy
from rayflow.learn.config import RunConfig
from rayflow.learn.core import NotFittedError
from rayflow.learn.fitting import Estimator
from rayflow.learn.specs import EstimatorSpec, ModeKeys

# These load on first use, because importing scikit-learn is slow.
_READY_MADE = ["DNNClassifier", "DNNRegressor", "LinearClassifier", "LinearRegressor"]
__getattr__, __dir__ = _lazy.serve(__name__, "learn", _lazy.names_in("rayflow.learn.ready_made", _READY_MADE))

__all__ = ["Estimator", "EstimatorSpec", "ModeKeys", "NotFittedError", "RunConfig"]
__all__ += _READY_MADE
