"""Kernels for images. Each file loads with its ops."""
