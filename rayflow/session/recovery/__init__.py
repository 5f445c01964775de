"""Surviving the loss of devices: restore the last snapshot, and replay the runs since."""
