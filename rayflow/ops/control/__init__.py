"""Branches, loops and TensorArrays."""

__all__: list[str] = []
