"""The names of this package that are under `tf.train`."""

__all__: list[str] = []
