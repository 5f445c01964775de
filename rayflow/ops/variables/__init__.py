"""Variables, their updates, scopes and initializers."""

__all__: list[str] = []
