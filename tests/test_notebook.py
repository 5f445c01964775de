"""The example notebook, in a real kernel."""

import json
from pathlib import Path
from xml.etree import ElementTree

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "docs" / "two_devices.ipynb"
MEBIBYTE = 2**20
# It leaves 32 MiB on each device, so that a session which outlived its cell would show.
MEASURE = """
import json, psutil
for device in sess.list_devices():
    with tf.device(device.name):
        sess.run(tf.Variable(tf.ones([2**23])).initializer)
kernel = psutil.Process()
memory = {each.pid: each.memory_info().rss for each in [kernel, *(psutil.Process(d.pid) for d in sess.list_devices())]}
print(json.dumps([len(kernel.children(recursive=True)), memory]))
"""


def test_it_draws_and_rerunning_its_two_device_cell_leaves_processes_and_memory_flat(tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    cells = {cell.id: cell for cell in notebook.cells}
    for _ in range(20):
        notebook.cells += map(nbformat.v4.new_code_cell, [cells["two-devices"].source, MEASURE])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    for name in ("explain", "trace"):
        picture = ElementTree.fromstring(cells[name].outputs[-1].data["image/svg+xml"])
        assert {"CPU:0", "CPU:1"} <= set(picture.itertext())
    measures = [json.loads(cell.outputs[-1].text) for cell in notebook.cells if cell.source == MEASURE]
    counts, memories = zip(*measures, strict=True)
    # Two pairs of actors take turns, since a session opens before the one that it replaces is dropped.
    early = {pid: size for memory in memories[:6] for pid, size in memory.items()}
    assert max(counts[6:]) <= max(counts[:6])
    for memory in memories[6:]:
        # An actor may load the compiler of hot loops late, which takes up to 100 MiB once.
        assert all(size < early[pid] + 128 * MEBIBYTE for pid, size in memory.items())
