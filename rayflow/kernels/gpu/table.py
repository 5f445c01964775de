"""Which kernels the GPU has."""
