"""The switches between TF1's behaviour and TF2's. rayflow always has TF1's, so those that ask for it do nothing."""

__all__ = [
    "disable_control_flow_v2",
    "disable_eager_execution",
    "disable_resource_variables",
    "disable_tensor_equality",
    "disable_v2_behavior",
    "disable_v2_tensorshape",
    "enable_control_flow_v2",
    "enable_resource_variables",
    "executing_eagerly",
    "executing_eagerly_outside_functions",
]


def disable_v2_behavior() -> None:
    """Ask for graphs, sessions and TF1's shapes, which is all that rayflow has."""


def enable_resource_variables() -> None:
    """Choose between TensorFlow's two kinds of Variable or of control flow. rayflow's one kind serves as both."""


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Programs call this to silence AutoGraph, which rayflow does not have."""


def executing_eagerly() -> bool:
    """False: ops run only in sessions."""
    return False


def in_graph_mode() -> bool:
    """True."""
    return True


disable_eager_execution = disable_tensor_equality = disable_v2_tensorshape = disable_v2_behavior
disable_resource_variables = enable_control_flow_v2 = disable_control_flow_v2 = enable_resource_variables
executing_eagerly_outside_functions = executing_eagerly
