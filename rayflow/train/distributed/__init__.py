"""Training by several driver processes, in the way of TF1."""

__all__: list[str] = []
