"""NVIDIA's GPUs, through CuPy. Only the process that has a card imports CuPy."""
