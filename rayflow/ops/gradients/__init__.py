"""Gradients, as a transformation of the graph."""

__all__: list[str] = []
