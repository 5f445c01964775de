"""Answering `import tensorflow` with rayflow."""

import logging
import os
import sys
from pathlib import Path
from types import ModuleType

from rayflow.actors.loading import ACTOR_SETUP
from rayflow.compat import dropped_names, importing
from rayflow.session.config import DEFAULTS

# Holds a `tensorflow.py` that calls `inherit`. Only the processes that an aliased one starts have it on their path.
_SHIM_FOLDER = str(Path(__file__).with_name("shim"))
_OPTIONS = "RAYFLOW_ALIAS_OPTIONS"


def alias_tensorflow(*, soft_placement: bool = False, recover: bool = False) -> None:
    """From now on, `import tensorflow` gives rayflow: here, in child processes and in actors.

    It also puts back the names that NumPy and Python have dropped since TF1's day, such as `np.float`.

    Args:
        soft_placement: Every session puts an op that asks for a missing device on one that exists.
        recover: Every session recovers from the loss of an actor.
    """
    imported = sys.modules.get("tensorflow")
    if imported is not None and imported.__name__ != "rayflow.compat.v1":
        raise RuntimeError("The real TensorFlow is imported already. Restart Python, and call this first.")
    DEFAULTS.soft_placement |= soft_placement
    DEFAULTS.recover |= recover
    os.environ[_OPTIONS] = ",".join(name for name in ("soft_placement", "recover") if getattr(DEFAULTS, name))
    if importing.FINDER.serves_tensorflow:
        return
    importing.FINDER.serves_tensorflow = True
    dropped_names.restore()

    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, [_SHIM_FOLDER, *inherited])))
    sys.path.insert(1, _SHIM_FOLDER)  # multiprocessing's children take this path in place of their own.
    ACTOR_SETUP.append(alias_tensorflow)  # On another machine the shim's folder may be elsewhere.

    # Programs set the level and add handlers by this name.
    logging.getLogger("rayflow").parent = logging.getLogger("tensorflow")
    # TensorBoard's library uses TensorFlow 2's internals whenever `import tensorflow` works, unless this exists.
    sys.modules.setdefault("tensorboard.compat.notf", ModuleType("tensorboard.compat.notf"))


def inherit() -> None:
    """`alias_tensorflow`, with the options of the process that started this one."""
    alias_tensorflow(**dict.fromkeys(filter(None, os.environ.get(_OPTIONS, "").split(",")), True))
