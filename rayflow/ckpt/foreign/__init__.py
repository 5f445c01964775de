"""TensorFlow's own checkpoints, which are read and never changed.

`finding` tells which files are such a checkpoint. The other modules load protobuf, so they are imported on first use.
"""
