"""Run TF1 programs on a module and compare what they return with TensorFlow's recorded answers.

python run.py                          every case, on rayflow, on one device
python run.py control_flow queues/fifo the cases whose area/name starts with one of these
python run.py --scatter 3              the same, with ops dealt at random over three devices
python run.py --module tensorflow.compat.v1 --record     write expected/ afresh
"""

import argparse
import importlib
import json
import os
import random
import runpy
import signal
import sys
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import kit
import numpy as np


def encode(value):
    """A JSON form that keeps structure, dtypes and shapes."""
    if isinstance(value, (np.ndarray, np.generic)):
        array = np.asarray(value)
        if array.dtype.kind in "OS":
            return {"$": "string", "shape": list(array.shape), "data": [encode(x) for x in array.ravel().tolist()]}
        flat = array.ravel()
        if array.dtype.kind == "c":
            flat = np.stack([flat.real, flat.imag], -1).ravel()
        data = flat.tolist() if flat.dtype.kind in "biu" else [float(f"{float(x):.12g}") for x in flat]
        return {"$": array.dtype.name, "shape": list(array.shape), "data": data}
    if isinstance(value, bytes):
        return "bytes:" + value.decode("latin-1")
    if isinstance(value, dict):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    raise TypeError(f"a case cannot return {type(value).__name__}")


def difference(got, want, rtol, atol, where="result"):
    """The first place where `got` differs from `want`, in words, or None."""
    if isinstance(want, dict) and isinstance(got, dict) and "$" in want and "$" in got:
        if (got["$"], got["shape"]) != (want["$"], want["shape"]):
            return f"{where}: {got['$']}{got['shape']}, expected {want['$']}{want['shape']}"
        if "float" in want["$"] or "complex" in want["$"]:
            same = np.allclose(got["data"], want["data"], rtol, atol, equal_nan=True)
        else:
            same = got["data"] == want["data"]
        return None if same else f"{where}: {str(got['data'])[:150]}, expected {str(want['data'])[:150]}"
    if isinstance(want, dict) and isinstance(got, dict) and got.keys() == want.keys():
        parts = [(got[key], want[key], f"{where}[{key!r}]") for key in want]
    elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        parts = [(g, w, f"{where}[{i}]") for i, (g, w) in enumerate(zip(got, want, strict=True))]
    else:
        floats = isinstance(want, float) and isinstance(got, float)
        same = np.isclose(got, want, rtol, atol, equal_nan=True) if floats else got == want
        return None if same else f"{where}: {str(got)[:150]}, expected {str(want)[:150]}"
    return next(filter(None, (difference(g, w, rtol, atol, at) for g, w, at in parts)), None)


def observe(tf, function, devices, seed):
    """Run one case in a fresh graph. With `devices`, each op asks for a random one of that many."""
    with ExitStack() as stack:
        stack.enter_context(tf.Graph().as_default())
        config = None
        if devices:
            dealer = random.Random(seed)
            stack.enter_context(tf.device(lambda op: op.device or f"/cpu:{dealer.randrange(devices)}"))
            config = tf.ConfigProto(device_count={"CPU": devices}, allow_soft_placement=True)
        return encode(function(tf, lambda: tf.Session(config=config)))


def time_out(*_):
    raise TimeoutError("the case ran for 60 s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--module", default="rayflow")
    parser.add_argument("--root", type=Path, default=Path(__file__).parent, help="holds cases/ and expected/")
    parser.add_argument("--scatter", type=int, default=0, metavar="DEVICES")
    parser.add_argument("--seed", type=int, default=0, help="of the deal")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--traceback", action="store_true")
    args = parser.parse_args()

    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on some CPUs; dilated gradients need it
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    tf = importlib.import_module(args.module)
    if args.module.startswith("tensorflow"):
        tf.logging.set_verbosity(tf.logging.FATAL)
        tf.disable_v2_behavior()
    elif args.record:
        parser.error("only TensorFlow's answers are recorded")
    signal.signal(signal.SIGALRM, time_out)

    passed, failed = Counter(), Counter()
    for path in sorted((args.root / "cases").glob("*.py")):
        area = path.stem
        if args.only and not any(area.startswith(p) or p.startswith(area + "/") for p in args.only):
            continue
        kit.CASES.clear()
        runpy.run_path(str(path))
        answers = args.root / "expected" / f"{area}.json"
        expected = json.loads(answers.read_text()) if answers.exists() else {}
        for name, (function, rtol, atol, scatter) in kit.CASES.items():
            label = f"{area}/{name}"
            if (args.only and not label.startswith(tuple(args.only))) or (args.scatter and not scatter):
                continue
            signal.alarm(60)
            try:
                got = observe(tf, function, args.scatter, f"{args.seed}{label}")
                if args.record:
                    expected[name] = got
                problem = difference(got, expected[name], rtol, atol)
            except Exception as error:
                problem = traceback.format_exc() if args.traceback else f"{type(error).__name__}: {error}"[:250]
            signal.alarm(0)
            (failed if problem else passed)[area] += 1
            if problem:
                print(f"FAIL {label}: {problem}", flush=True)
        if args.record:
            rows = [f"{json.dumps(name)}: {json.dumps(expected[name])}" for name in kit.CASES if name in expected]
            answers.write_text("{\n" + ",\n".join(rows) + "\n}\n")

    for area in sorted(passed | failed):
        print(f"{area:24}{passed[area]:5} of {passed[area] + failed[area]}")
    print(f"conformance: {passed.total()} passed, {failed.total()} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
