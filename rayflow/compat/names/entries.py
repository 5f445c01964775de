"""What the tables are written with."""

from typing import Any, TypeAlias

from rayflow._lazy import renamed_in

Table: TypeAlias = dict[str, list[Any]]

GRAPHS = "rayflow.compat.internals.graphs"
UTIL = "rayflow.compat.internals.util"
SMART_COND = renamed_in("rayflow.layers.utils", smart_cond="smart_cond", smart_constant_value="constant_value")
# Private in TF1, where they moved from file to file, yet widely used.
LINEAR = renamed_in("rayflow.compat.contrib.rnn.linear", _Linear="Linear", _linear="linear")


def each(package: str, modules: str, *sources: Any) -> Table:
    """The same sources for several modules of a package."""
    return {f"{package}.{module}": list(sources) for module in modules.split()}


def markers(names: str) -> dict[str, str]:
    """Decorators that only label TensorFlow's own API."""
    return dict.fromkeys(names.split(), f"{UTIL}:marker")
