"""Python functions as ops."""

__all__: list[str] = []
