"""What programs import from `tensorflow.python` that no public namespace has."""
