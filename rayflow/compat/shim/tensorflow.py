"""What `import tensorflow` finds in the child processes of `python -m rayflow run`."""

import importlib
import sys
from pathlib import Path

del sys.modules[__name__]
# The parent may have found rayflow in its working folder, which is not on this process's path.
sys.path.append(str(Path(__file__).resolve().parents[3]))
importlib.import_module("rayflow.compat.alias").inherit()
sys.modules[__name__] = importlib.import_module("rayflow.compat.v1")
