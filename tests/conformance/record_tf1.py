"""Record areas on TensorFlow 1.15, the last to have contrib. It needs Python 3.7, on which run.py cannot record.

python record_tf1.py contrib_layers contrib_tools idioms more_layers rarer_state
"""

import json
import runpy
import sys
from pathlib import Path

import kit
import tensorflow as tf
from run import observe

HERE = Path(__file__).parent

tf.logging.set_verbosity(tf.logging.FATAL)
for area in sys.argv[1:]:
    kit.CASES.clear()
    runpy.run_path(str(HERE / "cases" / f"{area}.py"))
    rows = []
    for name, (function, *_) in kit.CASES.items():
        print(f"{area}/{name}", flush=True)
        rows.append(f"{json.dumps(name)}: {json.dumps(observe(tf, function, 0, name))}")
    (HERE / "expected" / f"{area}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
