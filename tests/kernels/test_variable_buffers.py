import numpy as np

from rayflow.kernels.variables import VariableState, assign_add


def test_a_replaced_buffer_is_used_again_only_once_its_snapshot_has_gone():
    variable, one = VariableState(name="v", shape=(3,)), np.ones(3)
    variable.restore({"value": np.zeros(3)})
    snapshots = []
    for _ in range(3):
        snapshots.append(variable.snapshot()["value"][1:])
        assign_add(variable, one)
    assert [view.tolist() for view in snapshots] == [[0, 0], [1, 1], [2, 2]]

    spare = snapshots[-1].base.ctypes.data
    snapshots = [variable.snapshot()["value"]]
    assert assign_add(variable, one).ctypes.data == spare
    assert (snapshots[0].tolist(), variable.buffer.tolist()) == ([3, 3, 3], [4, 4, 4])
