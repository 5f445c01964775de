"""`tf.compat.v1`, and what `import tensorflow` gives under the alias: rayflow's names, with TF1's last version."""

from typing import Any as _Any

import rayflow as _rayflow

__version__ = _rayflow.VERSION
__git_version__ = _rayflow.GIT_VERSION


def __getattr__(name: str) -> _Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_rayflow, name)


def __dir__() -> list[str]:
    return dir(_rayflow)
