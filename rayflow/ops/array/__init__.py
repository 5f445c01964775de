"""Ops that make, reshape, join and index tensors."""

__all__: list[str] = []
