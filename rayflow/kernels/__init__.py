"""Array code, which knows nothing of graphs. `registry.py` says how a kernel is written."""
