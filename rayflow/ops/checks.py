"""Assertions and printing."""

__all__: list[str] = []
