"""Making, finding and loading a model's Variables."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rayflow import ckpt
from rayflow.compat.contrib.framework.arg_scopes import add_arg_scope
from rayflow.graph import defaults, dtypes
from rayflow.graph.defaults import GraphKeys, get_collection
from rayflow.graph.tensors import Operation
from rayflow.ops import basic
from rayflow.ops.callables import documented
from rayflow.ops.variables import Variable, VariableAggregation, VariableScope, VariableSynchronization, get_variable

__all__ = [
    "add_model_variable",
    "assign_from_checkpoint",
    "assign_from_checkpoint_fn",
    "assign_from_values",
    "assign_from_values_fn",
    "filter_variables",
    "get_local_variables",
    "get_model_variables",
    "get_trainable_variables",
    "get_unique_variable",
    "get_variable_full_name",
    "get_variables",
    "get_variables_by_name",
    "get_variables_by_suffix",
    "get_variables_to_restore",
    "global_variable",
    "local_variable",
    "model_variable",
    "variable",
]


def _getter_into(standard: list[str], function_name: str, default_dtype: Any) -> Callable[..., Any]:
    def get(
        name: str,
        shape: Any = None,
        dtype: Any = default_dtype,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool = True,
        collections: Any = None,
        caching_device: Any = None,
        device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
    ) -> Any:
        collections = [*dict.fromkeys([*(collections or ()), *standard])]
        with defaults.device(device) if device else contextlib.nullcontext():
            return get_variable(
                name, shape, dtype, initializer, regularizer, trainable, collections or None, caching_device,
                partitioner, True, use_resource, custom_getter, None, synchronization, aggregation,
            )  # fmt: skip

    doc = f"`tf.get_variable` on a `device`{', for a model Variable' if standard else ''}."
    return add_arg_scope(documented(get, function_name, doc))


variable = _getter_into([], "variable", None)
model_variable = _getter_into([GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES], "model_variable", dtypes.float32)


def local_variable(
    initial_value: Any, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> Variable:
    """A local Variable that is not trained."""
    return Variable(initial_value, False, [GraphKeys.LOCAL_VARIABLES], validate_shape, name=name)


def global_variable(
    initial_value: Any, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> Variable:
    """A global Variable that is not trained."""
    return Variable(initial_value, False, None, validate_shape, name=name)


def add_model_variable(var: Variable) -> None:
    """Put a Variable among the model Variables, unless it is there."""
    if var not in var.graph.get_collection(GraphKeys.MODEL_VARIABLES):
        var.graph.add_to_collection(GraphKeys.MODEL_VARIABLES, var)


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Any]:
    """The Variables whose names start with `scope` and end with `suffix`. Both are regular expressions."""
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return get_collection(collection, pattern)


def get_model_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    """`get_variables` among the model Variables."""
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    """`get_variables` among the local Variables."""
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    """`get_variables` among the trainable Variables."""
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    """The Variables whose names end so."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    """The Variables that have this name within their own scope."""
    return [v for v in get_variables(scope) if re.search(f"(^|/){given_name}:", v.name)]


def get_unique_variable(var_op_name: str) -> Any:
    """The Variable of this full name."""
    for candidate in get_variables():
        if candidate.op.name == var_op_name:
            return candidate
    raise ValueError(f"No global Variable is named {var_op_name!r}.")


def get_variables_to_restore(include: Sequence[Any] | None = None, exclude: Sequence[Any] | None = None) -> list[Any]:
    """The Variables in the scopes `include`, by default all, but not in those of `exclude`."""
    for scopes in (include, exclude):
        if not (scopes is None or isinstance(scopes, (list, tuple))):
            raise TypeError(f"include and exclude must be lists of scopes, not {scopes!r}.")
    unwanted = {v for scope in exclude or () for v in get_variables(scope)}
    return [v for scope in ([None] if include is None else include) for v in get_variables(scope) if v not in unwanted]


def filter_variables(
    var_list: Sequence[Any],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Any]:
    """Those whose names hold an included pattern and no excluded one. Without `reg_search`, at their start."""
    find = re.search if reg_search else re.match

    def fits(patterns: Sequence[str], var: Any) -> bool:
        return any(find(pattern, var.name) for pattern in patterns)

    included = [v for v in var_list if include_patterns is None or fits(include_patterns, v)]
    return [v for v in included if not fits(exclude_patterns or (), v)]


def get_variable_full_name(var: Variable) -> str:
    """The name that checkpoints have for it, which for a part of a partitioned Variable is the whole's."""
    return var._save_slice_info.full_name if var._save_slice_info else var.op.name


def _assigning(values: Sequence[tuple[Any, Any]]) -> tuple[Operation, dict[Any, Any]]:
    feeds = {basic.placeholder(var.dtype, var.shape): np.reshape(value, var.shape.as_list()) for var, value in values}
    return basic.group(*(var.assign(fed) for (var, _), fed in zip(values, feeds, strict=True))), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> tuple[Operation, dict[Any, Any]]:
    """An op and a `feed_dict` that give values to the Variables of these names."""
    values = []
    for name, value in var_names_to_values.items():
        found = get_variables(name)
        found = [v for v in found if name in (v.name, v.op.name)] or found
        if len(found) != 1:
            raise ValueError(f"{name!r} must name one Variable, but it fits {[v.name for v in found]}.")
        values.append((found[0], value))
    return _assigning(values)


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    """A function of a session that runs `assign_from_values` in it."""
    op, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feeds)


def _by_saved_name(model_path: Any, var_list: Any, ignore_missing_vars: bool) -> dict[str, list[Variable]]:
    """The Variables, or the parts, that each name in the checkpoint is for."""
    wanted: dict[str, list[Variable]] = {}
    if isinstance(var_list, Mapping):
        wanted = {name: [item] if isinstance(item, Variable) else list(item) for name, item in var_list.items()}
    else:
        for var in var_list:
            wanted.setdefault(get_variable_full_name(var), []).append(var)
    if ignore_missing_vars:
        reader = ckpt.NewCheckpointReader(model_path)
        if missing := [name for name in wanted if not reader.has_tensor(name)]:
            warnings.warn(f"The checkpoint {model_path} lacks the Variables {missing}.", stacklevel=3)
        return {name: parts for name, parts in wanted.items() if name not in missing}
    return wanted


def assign_from_checkpoint(
    model_path: Any, var_list: Any, ignore_missing_vars: bool = False
) -> tuple[Operation, dict[Any, Any]]:
    """An op and a `feed_dict` that give Variables their saved values. `var_list` is as for a Saver."""
    reader, values = ckpt.NewCheckpointReader(model_path), []
    for name, parts in _by_saved_name(model_path, var_list, ignore_missing_vars).items():
        if not reader.has_tensor(name):
            raise ValueError(f"The checkpoint {model_path} lacks {name}. To skip it, pass ignore_missing_vars=True.")
        whole = reader.get_tensor(name)
        for var in parts:
            value, part = whole, var._save_slice_info
            if part is not None:
                value = whole[tuple(slice(at, at + n) for at, n in zip(part.var_offset, part.var_shape, strict=True))]
            if not var.shape.is_compatible_with(np.shape(value)):
                raise ValueError(f"{name} has the shape {np.shape(value)} in {model_path}, but {var.shape} here.")
            values.append((var, value))
    return _assigning(values)


def assign_from_checkpoint_fn(
    model_path: Any, var_list: Any, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Any], None] | None:
    """A function of a session that restores these Variables in it, or None if the checkpoint has none of them."""
    if not var_list:
        raise ValueError("var_list must hold at least one Variable.")
    wanted = _by_saved_name(model_path, var_list, ignore_missing_vars)
    if not wanted:
        return None
    listed = {name: parts if parts[0]._save_slice_info else parts[0] for name, parts in wanted.items()}
    saver = ckpt.Saver(listed, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
