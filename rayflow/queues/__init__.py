"""Queues and readers."""

__all__: list[str] = []
