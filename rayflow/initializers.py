"""`tf.initializers`."""

from rayflow.ops.variables import initializers as _initializers
from rayflow.ops.variables import listings as _listings

__all__ = [
    "constant",
    "global_variables",
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "identity",
    "lecun_normal",
    "lecun_uniform",
    "local_variables",
    "ones",
    "orthogonal",
    "random_normal",
    "random_uniform",
    "tables_initializer",
    "truncated_normal",
    "uniform_unit_scaling",
    "variables",
    "variance_scaling",
    "zeros",
]

constant = _initializers.Constant
glorot_normal = _initializers.GlorotNormal
glorot_uniform = _initializers.GlorotUniform
he_normal = _initializers.he_normal
he_uniform = _initializers.he_uniform
identity = _initializers.Identity
lecun_normal = _initializers.lecun_normal
lecun_uniform = _initializers.lecun_uniform
ones = _initializers.Ones
orthogonal = _initializers.Orthogonal
random_normal = _initializers.RandomNormal
random_uniform = _initializers.RandomUniform
truncated_normal = _initializers.TruncatedNormal
uniform_unit_scaling = _initializers.UniformUnitScaling
variance_scaling = _initializers.VarianceScaling
zeros = _initializers.Zeros
global_variables = _listings.global_variables_initializer
local_variables = _listings.local_variables_initializer
tables_initializer = _listings.tables_initializer
variables = _listings.variables_initializer
