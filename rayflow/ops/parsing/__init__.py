"""Ops that turn records into tensors."""

__all__: list[str] = []
