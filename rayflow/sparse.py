"""`tf.sparse`."""

__all__: list[str] = []
