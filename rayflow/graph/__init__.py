"""The graph as plain data. Nothing here computes a value."""
