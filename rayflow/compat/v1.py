"""`tf.compat.v1`, and what `import tensorflow` gives under the alias: rayflow's names, with TF1's last version."""

from typing import Any as _Any

import rayflow as _rayflow

__version__ = _rayflow.VERSION


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return [name for name in vars(_rayflow) if not name.startswith("_")]
    if name.startswith("__") and name not in ("__git_version__", "__compiler_version__"):
        raise AttributeError(name)
    return getattr(_rayflow, name)


def __dir__() -> list[str]:
    return dir(_rayflow)
