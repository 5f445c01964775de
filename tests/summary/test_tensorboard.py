"""The real TensorBoard, on loopback, serves what the demo's two commands write."""

import io
import json
import re
import runpy
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import psutil
import pytest
from google.protobuf import text_format
from PIL import Image

import rayflow as tf

SCRIPT = Path(__file__).parents[2] / "scripts" / "train.py"


@pytest.fixture
def demo_folder(tmp_path):
    main = runpy.run_path(str(SCRIPT))["main"]
    for steps in (30, 60):
        with tf.Graph().as_default():
            main(["--workers", "2", "--steps", str(steps), "--checkpoint-dir", str(tmp_path / "demo")])
    return tmp_path / "demo"


@pytest.fixture
def get(demo_folder):
    """Gets what a route of TensorBoard's plugins has for the run."""
    options = ["--logdir", demo_folder, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen([sys.executable, "-m", "tensorboard.main", *options], stderr=subprocess.PIPE) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(rb"http://127[\d.:]+", line)))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def fetch(route, query="", **fields):
                query = query or urllib.parse.urlencode({"run": ".", **fields})
                with direct.open(f"{address.decode()}/data/plugin/{route}?{query}") as reply:
                    return json.load(reply) if "json" in reply.headers["Content-Type"] else reply.read()

            yield fetch
        finally:
            for process in [*psutil.Process(server.pid).children(), server]:
                process.kill()


def test_tensorboard_serves_the_demo_s_scalars_histograms_images_and_graph(get, eventually):
    eventually(lambda: "loss" in get("scalars/tags").get(".", ()))
    eventually(lambda: get("scalars/scalars", tag="loss")[-1][1] == 56)
    assert set(get("scalars/tags")["."]) >= {"loss", "recoveries"}
    _, steps, losses = zip(*get("scalars/scalars", tag="loss"), strict=True)
    assert steps == (1, 26, 31, 56)
    assert losses[-1] < losses[0] / 2

    _, step, buckets = get("histograms/histograms", tag="hidden1/weights/values")[-1]
    assert (step, round(sum(count for _, _, count in buckets))) == (56, 64 * 256)

    shown = get("images/images", tag="examples/image/0")[-1]
    assert Image.open(io.BytesIO(get("images/individualImage", shown["query"]))).size == (8, 8)

    nodes = {node.name: node for node in text_format.Parse(get("graphs/graph"), tf.GraphDef()).node}
    product = next(node for name, node in nodes.items() if name.endswith("MatMul"))
    assert product.attr["_output_shapes"].list.shape[0].dim[1].size == 256
    assert {node.device[-19:] for node in nodes.values()} >= {"task:0/device:CPU:0", "task:1/device:CPU:0"}
