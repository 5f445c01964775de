"""Jobs and tasks."""

__all__: list[str] = []
