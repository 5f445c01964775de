"""`tf.debugging`."""

__all__: list[str] = []
