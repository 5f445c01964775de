"""Kernels that only pass a value on."""

from rayflow.kernels.registry import Array, kernel


@kernel("Identity", "StopGradient", "PlaceholderWithDefault", expression="{0}")
def identity(x: Array) -> Array:
    return x


@kernel("Const")
def constant(*, value: Array) -> Array:
    return value


@kernel("IdentityN", many=True)
def identity_n(*values: Array) -> tuple[Array, ...]:
    return values
