"""Arithmetic, comparisons, products and reductions."""

__all__: list[str] = []
