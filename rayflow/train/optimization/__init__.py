"""Optimizers, schedules and moving averages."""

__all__: list[str] = []
