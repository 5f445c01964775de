"""What users' own optimizers import from `tensorflow.python.training`."""

from collections.abc import Callable
from typing import Any

from rayflow.ops.variables.updates import make_update
from rayflow.train.optimization import slots

__all__ = [
    "apply_adadelta", "apply_adagrad", "apply_adam", "apply_centered_rms_prop", "apply_gradient_descent",
    "apply_momentum", "apply_rms_prop", "sparse_apply_adadelta", "sparse_apply_adagrad", "sparse_apply_momentum",
    "sparse_apply_rms_prop",
]  # fmt: skip


def _update(op_type: str, parameters: str, **flags: bool) -> Callable[..., Any]:
    """The function for an update op that takes these inputs, then `use_locking`, its flags and `name`."""
    inputs = parameters.split()

    def apply(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip([*inputs, "use_locking", *flags, "name"], args, strict=False)) | kwargs
        if missing := [name for name in inputs if name not in given]:
            raise TypeError(f"{op_type} needs the arguments {missing} too.")
        if unknown := given.keys() - {*inputs, "use_locking", *flags, "name"}:
            raise TypeError(f"rayflow's {op_type} has no argument {min(unknown)!r}.")
        attrs = {flag: bool(given.get(flag, default)) for flag, default in flags.items()}
        return make_update(op_type, *[given[name] for name in inputs], name=given.get("name"), **attrs)

    return apply


apply_gradient_descent = _update("ApplyGradientDescent", "var alpha delta")
apply_momentum = _update("ApplyMomentum", "var accum lr grad momentum", use_nesterov=False)
apply_adagrad = _update("ApplyAdagrad", "var accum lr grad")
apply_adadelta = _update("ApplyAdadelta", "var accum accum_update lr rho epsilon grad")
apply_adam = _update("ApplyAdam", "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad")
apply_rms_prop = _update("ApplyRMSProp", "var ms mom lr rho momentum epsilon grad")
apply_centered_rms_prop = _update("ApplyCenteredRMSProp", "var mg ms mom lr rho momentum epsilon grad")
sparse_apply_momentum = _update("SparseApplyMomentum", "var accum lr grad indices momentum", use_nesterov=False)
sparse_apply_adagrad = _update("SparseApplyAdagrad", "var accum lr grad indices")
sparse_apply_adadelta = _update("SparseApplyAdadelta", "var accum accum_update lr rho epsilon grad indices")
sparse_apply_rms_prop = _update("SparseApplyRMSProp", "var ms mom lr rho momentum epsilon grad indices")


def create_slot(primary: Any, val: Any, name: str, colocate_with_primary: bool = True) -> Any:
    """A Variable that is named after `primary` and starts as `val`."""
    return slots.create_slot(primary, val, name)


def create_zeros_slot(primary: Any, name: str, dtype: Any = None, colocate_with_primary: bool = True) -> Any:
    """A Variable that is named after `primary`, has its shape and starts as zeros."""
    return slots.create_filled_slot(primary, 0, name, dtype)
