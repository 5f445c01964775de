"""Passes from a graph to one program for each device. `pipeline.py` lists them."""
