"""The driver."""

__all__: list[str] = []
