"""`tf.nn`."""

__all__: list[str] = []
