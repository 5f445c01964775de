"""`tf.test.assert_equal_graph_def`."""

from typing import Any

import rayflow as tf


def assert_equal_graph_def(
    actual: Any, expected: Any, checkpoint_v2: bool = False, hash_table_shared_name: bool = False
) -> None:
    """Raise AssertionError unless two GraphDefs have the same nodes, in any order.

    Versions and attributes that start with `_` do not count. The flags hide random names, which rayflow has not.
    """
    found, wanted = _nodes_of(actual), _nodes_of(expected)
    for name in sorted({*found, *wanted}):
        if found.get(name) != wanted.get(name):
            raise AssertionError(
                f"The graphs differ in the node {name!r}: {found.get(name)} against {wanted.get(name)}."
            )


def _nodes_of(graph_def: Any) -> dict[str, Any]:
    if not isinstance(graph_def, tf.GraphDef):
        raise TypeError(f"Expected a tf.GraphDef, not a {type(graph_def).__name__}.")
    return {
        node.name: {
            "op": node.op,
            "device": node.device,
            "inputs": [name.removesuffix(":0") for name in node.input if not name.startswith("^")],
            "control_inputs": {name for name in node.input if name.startswith("^")},
            "attrs": {key: value for key, value in node.attr.items() if not key.startswith("_")},
        }
        for node in graph_def.node
    }
